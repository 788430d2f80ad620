import type { IdentityProvider } from "./identity-provider.js";

/** Keeps cookies and fills in forms, as a browser does. */
export class Visitor {
  readonly #cookies = new Map<string, string>();

  constructor(public origin: string) {}

  async get(path: string, init: RequestInit = {}) {
    const headers = { cookie: [...this.#cookies.values()].join("; ") };
    const response = await fetch(new URL(path, this.origin), { redirect: "manual", headers, ...init });
    for (const cookie of response.headers.getSetCookie())
      this.#cookies.set(cookie.split("=")[0]!, cookie.split(";")[0]!);
    return {
      status: response.status,
      location: response.headers.get("location"),
      text: await response.text(),
    };
  }

  async post(path: string, fields: Record<string, string>, from = "/me") {
    const csrf = /name="csrf" value="([^"]+)"/.exec((await this.get(from)).text)?.[1] ?? "";
    return this.get(path, { method: "POST", body: new URLSearchParams({ csrf, ...fields }) });
  }

  /** As a script on a page of `origin` does. */
  postJson(path: string, origin: string) {
    const headers = {
      cookie: [...this.#cookies.values()].join("; "),
      "content-type": "application/json",
      origin,
    };
    return this.get(path, { method: "POST", headers, body: "{}" });
  }

  async signInAt(provider: IdentityProvider, login: string, query = "?lasting"): Promise<this> {
    const { location } = await this.get(`/sign-in/start${query}`);
    await this.get((await provider.signIn(location!, login)).href);
    return this;
  }

  askForKey(fields: Record<string, string> = {}) {
    return this.post("/me/sign-ins/keys", { name: "ci", days: "30", ...fields });
  }

  async makeKey(fields?: Record<string, string>): Promise<string> {
    const { text } = await this.askForKey(fields);
    const key = /mfp_[\w.-]+/.exec(text)?.[0];
    if (!key) throw new Error(`No key was made: ${/role="alert">([^<]*)/.exec(text)?.[1]}`);
    return key;
  }
}

export async function signedIn(origin: string, key: string): Promise<Visitor> {
  const visitor = new Visitor(origin);
  await visitor.post("/sign-in", { key }, "/sign-in");
  return visitor;
}
