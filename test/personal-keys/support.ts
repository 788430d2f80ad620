import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import type { IdentityProvider } from "../kit/identity-provider.js";
import { RawHost } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

export const PAGE = "/me/sign-ins";

export const AUTH = {
  keys: [
    { name: "alice", key: "alice-key", groups: ["eng"] },
    { name: "bob", key: "bob-key", groups: ["eng"] },
    { name: "carol", key: "carol-key" },
  ],
  admins: ["key:alice"],
  personalKeys: { who: ["group:eng"], maxDays: 30 },
};

/** Two servers that each have a tool to read and one to write, and views of them. */
export async function startGateway(settings: object = {}, options?: GatewayOptions) {
  const [docs, crm] = [await startUpstream("modern"), await startUpstream("modern")];
  for (const [name, upstream] of Object.entries({ docs, crm })) {
    upstream.tools = [tool("read"), tool("write")];
    upstream.handlers.read = upstream.handlers.write = () => ({ content: [] });
    upstream.resources = [{ name, uri: `${name}://page` }];
  }
  const config = {
    mcpServers: {
      docs: { ...docs.config, readOnlyTools: ["read"] },
      crm: { ...crm.config, readOnlyTools: ["read"] },
    },
    views: {
      writing: { include: ["docs/*", "crm/read"], exclude: ["crm/*"] },
      sales: { include: ["crm/*", "docs/read"] },
      lean: { search: true },
    },
    auth: AUTH,
    ...settings,
  };
  return { ...(await runGateway(config, options)), config, docs, crm };
}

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
    return this.post(`${PAGE}/keys`, { name: "ci", days: "30", ...fields });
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

export const idOf = (key: string): string => key.slice("mfp_".length, key.lastIndexOf("."));

export const hostWith = (url: string, key: string): RawHost => new RawHost(url, "modern", { key });

export async function statusWith(url: string, key: string): Promise<number> {
  return (await hostWith(url, key).start("tools/list").ended).status;
}

/** The gateway must have stopped. */
export function auditLines(folder: string): any[] {
  const audit = join(folder, "data", "audit");
  return readdirSync(audit)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(audit, name), "utf8").trim().split("\n"))
    .map((line) => JSON.parse(line));
}
