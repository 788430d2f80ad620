import { PrivateAddressError } from "../../net/addresses.js";
import type { NetworkSettings } from "../../net/config.js";
import { AddressGuard, type TrustedOrigin } from "./address-guard.js";
import type { CredentialContext } from "./context.js";
import { CredentialError } from "./errors.js";

const MAX_REDIRECTS = 3;

export interface OAuthResponse {
  readonly status: number;
  readonly headers: Headers;
  /** Absent unless the body is a JSON object. */
  readonly json: Readonly<Record<string, unknown>> | undefined;
  /** Set if the status says to try later. */
  readonly outage: CredentialError | undefined;
}

interface OAuthRequest {
  readonly method?: "POST";
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
}

/** Requests to one origin that the config gives, and to those that its metadata names. */
export class OAuthHttp {
  readonly guard: AddressGuard;

  constructor(
    private readonly context: CredentialContext,
    private readonly settings: NetworkSettings,
    trust: TrustedOrigin,
  ) {
    this.guard = new AddressGuard(trust);
  }

  static startingAt(configuredUrl: string, context: CredentialContext, settings: NetworkSettings): OAuthHttp {
    return new OAuthHttp(context, settings, { origin: new URL(configuredUrl).origin });
  }

  /** Throws if there is no answer, or one that says to try later. */
  async send(address: string, request?: OAuthRequest): Promise<OAuthResponse> {
    const reply = await this.ask(address, request);
    if (reply.outage) throw reply.outage;
    return reply;
  }

  /** Throws if there is no answer. */
  async ask(address: string, request: OAuthRequest = {}, redirects = 0): Promise<OAuthResponse> {
    const url = this.guard.check(address);
    const reply = await this.#exchange(url, request);
    const location = reply.status >= 300 && reply.status < 400 ? reply.headers.get("location") : null;
    if (!location || redirects === MAX_REDIRECTS || !URL.canParse(location, url.href)) return reply;
    const next = new URL(location, url);
    next.hash = "";
    // Headers and bodies hold secrets, so they stay within the origin.
    if (next.origin !== url.origin && (request.headers || request.body)) return reply;
    return this.ask(next.href, request, redirects + 1);
  }

  async #exchange(url: URL, request: OAuthRequest): Promise<OAuthResponse> {
    const { proxy, ca } = this.settings;
    try {
      const fetch = this.context.fetchFor({ proxy, ca, ...this.guard.reachOf(url) });
      const headers = { accept: "application/json", ...request.headers };
      const response = await fetch(url, { ...request, headers, redirect: "manual" });
      const body: unknown = await response.json().catch(() => undefined);
      const json = typeof body === "object" && body !== null ? (body as OAuthResponse["json"]) : undefined;
      const { status } = response;
      return { status, headers: response.headers, json, outage: outageOf(url, status) };
    } catch (error) {
      if (error instanceof PrivateAddressError)
        throw new CredentialError(
          `its OAuth metadata names ${url.origin}, which is a private address; if its authorization server is there, put that in "issuer" in its credentials`,
        );
      this.context.log.warn("an OAuth request got no answer", { origin: url.origin, error });
      throw new CredentialError(`${url.origin} did not answer an OAuth request`, "unreachable");
    }
  }
}

function outageOf({ origin }: URL, status: number): CredentialError | undefined {
  if (status < 500 && status !== 429 && status !== 408) return undefined;
  return new CredentialError(`${origin} answered an OAuth request with HTTP ${status}`, "unreachable");
}
