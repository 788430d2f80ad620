import { hash, randomBytes } from "node:crypto";
import type { IdentityProvider } from "./identity-provider.js";

export const HOST_REDIRECT = "http://127.0.0.1:4567/callback";

type Fields = Record<string, string | undefined>;

function formOf(fields: Fields): URLSearchParams {
  return new URLSearchParams(
    Object.entries(fields).filter(([, value]) => value !== undefined) as [string, string][],
  );
}

/** A browser with no scripts, which follows no redirect by itself. */
export class FormBrowser {
  readonly cookies = new Map<string, string>();

  /** `route` gives the URL at which a public one is really reached. */
  constructor(private readonly route = (url: string): string => url) {}

  async open(url: string | URL, form?: Fields) {
    const response = await fetch(this.route(String(url)), {
      redirect: "manual",
      headers: { cookie: [...this.cookies].map((pair) => pair.join("=")).join("; ") },
      ...(form && { method: "POST", body: formOf(form) }),
    });
    for (const line of response.headers.getSetCookie()) {
      const [name, value] = line.split(";")[0]!.split("=") as [string, string];
      if (value) this.cookies.set(name, value);
      else this.cookies.delete(name);
    }
    const { status, headers } = response;
    const text = await response.text();
    const hidden = [...text.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)];
    const fields: Fields = Object.fromEntries(hidden.map(([, name, value]) => [name, value]));
    return { status, headers, text, fields, location: headers.get("location") };
  }

  /** Opens the consent page, and submits it. */
  async consent(url: string | URL, answers: Fields = {}) {
    const page = await this.open(url);
    if (page.status !== 200) throw new Error(`there is no consent page: ${page.location ?? page.text}`);
    return this.open(String(url).split("?")[0]!, { ...page.fields, decision: "allow", ...answers });
  }

  /** Allows the host, as a person at the provider or by a key. Gives the URL that the host is sent. */
  async allow(url: string | URL, who: Signer): Promise<URL> {
    let page = await this.consent(url, "key" in who ? who : {});
    if ("idp" in who) page = await this.open(await who.idp.signIn(page.location!, who.login));
    if (!page.location) throw new Error(`the sign-in stopped: ${page.text}`);
    return new URL(page.location);
  }
}

export type Signer = { readonly idp: IdentityProvider; readonly login: string } | { readonly key: string };

/** A host's OAuth client, step by step. Every step takes parameters to change. */
export class OAuthHost {
  readonly verifier = randomBytes(32).toString("base64url");

  constructor(
    public origin: string,
    readonly clientId: string,
    readonly redirectUri = HOST_REDIRECT,
  ) {}

  static async register(origin: string, metadata: object = {}): Promise<OAuthHost> {
    const { body } = await register(origin, metadata);
    if (!body.client_id) throw new Error(`registration gave ${JSON.stringify(body)}`);
    return new OAuthHost(origin, body.client_id, body.redirect_uris[0]);
  }

  authorizationUrl(changes: Fields = {}): string {
    const query = formOf({
      response_type: "code",
      client_id: this.clientId,
      redirect_uri: this.redirectUri,
      state: "the state",
      code_challenge: hash("sha256", this.verifier, "base64url"),
      code_challenge_method: "S256",
      resource: `${this.origin}/mcp`,
      ...changes,
    });
    return `${this.origin}/oauth/authorize?${query.toString()}`;
  }

  async code(who: Signer, changes: Fields = {}): Promise<string> {
    return (await new FormBrowser().allow(this.authorizationUrl(changes), who)).searchParams.get("code")!;
  }

  redeem(code: string, changes: Fields = {}) {
    const grant = { grant_type: "authorization_code", code, code_verifier: this.verifier };
    return this.post("token", { ...grant, redirect_uri: this.redirectUri, ...changes });
  }

  /** Gives the token response. */
  async signIn(who: Signer, changes: Fields = {}): Promise<any> {
    const { body } = await this.redeem(await this.code(who, changes));
    if (!body.access_token) throw new Error(`the code gave ${JSON.stringify(body)}`);
    return body;
  }

  refresh(refresh_token: string, changes: Fields = {}) {
    return this.post("token", { grant_type: "refresh_token", refresh_token, ...changes });
  }

  async post(endpoint: "token" | "revoke", fields: Fields, headers: Record<string, string> = {}) {
    const body = formOf({ client_id: this.clientId, ...fields });
    return answerOf(await fetch(`${this.origin}/oauth/${endpoint}`, { method: "POST", body, headers }));
  }
}

export async function register(origin: string, metadata: object = {}) {
  const body = JSON.stringify({ client_name: "Test host", redirect_uris: [HOST_REDIRECT], ...metadata });
  const headers = { "content-type": "application/json" };
  return answerOf(await fetch(`${origin}/oauth/register`, { method: "POST", headers, body }));
}

async function answerOf(response: Response): Promise<{ status: number; headers: Headers; body: any }> {
  const text = await response.text();
  return { status: response.status, headers: response.headers, body: text && JSON.parse(text) };
}
