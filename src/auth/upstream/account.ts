import { randomUUID } from "node:crypto";
import type { ServerConfig } from "../../config/config.js";
import type { Credential } from "../credential.js";
import type { OwnOAuthAccount, OwnToken } from "./config.js";
import type { CredentialContext } from "./context.js";
import { destinationsOf, type Grant, type RevocableTokens } from "./grant.js";
import type { Grants } from "./grants.js";
import { bearer, credentialOf } from "./issued-token.js";
import { OAuthFlow, type ConsentTerms, type SignedInBrowser } from "./oauth-flow.js";
import { CredentialError } from "./errors.js";
import { NEVER, TOKEN_TEXT, type Tokens } from "./token-endpoint.js";

const MAX_REPLACED = 10;

export type AccountProblem = NonNullable<Grant["refused"]> | "expired";

/** How callers connect to one server as themselves. What connects an account settles once it is stored. */
export class Account {
  readonly server: string;
  /** Absent for personal tokens. */
  readonly flow: OAuthFlow | undefined;
  readonly #destinations: readonly string[];
  readonly #isProcess: boolean;

  constructor(
    private readonly context: CredentialContext,
    private readonly grants: Grants,
    server: ServerConfig,
    readonly config: OwnOAuthAccount | OwnToken,
  ) {
    const { name, transport } = server;
    this.server = name;
    this.#destinations = destinationsOf(server);
    this.#isProcess = transport.traits.startsProcess;
    const { endpoint } = transport;
    this.flow =
      config.type === "oauth" && endpoint ? new OAuthFlow(context, name, endpoint, config) : undefined;
  }

  /** The grant, unless it was given when the server's name stood for something else, or lacked one of its addresses. */
  applicable(grant: Grant | undefined): Grant | undefined {
    for (const each of this.#destinations) if (!grant?.destination.includes(each)) return undefined;
    return grant;
  }

  /** Why the grant does not work, as far as the gateway knows. */
  problemWith({ refused, isUnauthorized, refreshToken, expiresAt }: Grant): AccountProblem | undefined {
    if (refused) return refused;
    if (!refreshToken && this.context.clock.now() >= expiresAt) return "expired";
    return isUnauthorized ? "account" : undefined;
  }

  credentialFor({ accessToken }: Pick<Grant, "accessToken">): Credential {
    const { config } = this;
    if (config.type === "oauth") return bearer(accessToken);
    if (this.#isProcess && config.env) return credentialOf({}, { [config.env]: accessToken }, accessToken);
    return credentialOf({ [config.header]: config.prefix + accessToken }, {}, accessToken);
  }

  async grantOf(callerId: string): Promise<Grant | undefined> {
    return this.applicable(await this.grants.read(this.grants.entryOf(this.server, callerId)));
  }

  /** `isRefused` asks the server about the token, before it replaces one that may work. */
  async saveToken(
    callerId: string,
    pasted: string,
    isRefused?: (credential: Credential) => Promise<boolean>,
  ): Promise<void> {
    const accessToken = pasted.trim();
    if (!TOKEN_TEXT.test(accessToken))
      throw new CredentialError("a token is one line of plain ASCII, of up to 16 KB", "invalid_params");
    if (await isRefused?.(this.credentialFor({ accessToken })))
      throw new CredentialError(`${this.server} does not accept that token`, "invalid_params");
    await this.#connect(callerId, { accessToken, renewAt: NEVER, expiresAt: NEVER });
  }

  /** Undefined for a personal token. */
  async terms(callerId: string): Promise<ConsentTerms | undefined> {
    return this.flow?.terms(await this.grantOf(callerId));
  }

  /** Gives the URL at which the person grants access. */
  async begin(browser: SignedInBrowser, agreed: string): Promise<string> {
    return this.#requireFlow().begin(browser, await this.grantOf(browser.callerId), agreed);
  }

  async finish(browser: SignedInBrowser, callbackUrl: URL): Promise<void> {
    await this.#connect(browser.callerId, await this.#requireFlow().finish(browser, callbackUrl));
  }

  /** Whether the authorization server confirmed it for the grant, and for all that it replaced. */
  async revoke(grant: Grant): Promise<boolean> {
    const { flow } = this;
    if (!flow) return false;
    const { replaced = [] } = grant;
    const confirmations = await Promise.all([grant, ...replaced].map((each) => flow.revoke(each)));
    // A full list may have lost its oldest.
    return confirmations.every(Boolean) && replaced.length < MAX_REPLACED;
  }

  #replacedBy(stored: Grant | undefined): RevocableTokens[] | undefined {
    const old = this.applicable(stored);
    if (!old?.oauth) return undefined;
    const { oauth, accessToken, refreshToken, replaced = [] } = old;
    return [...replaced, { oauth, accessToken, refreshToken }].slice(-MAX_REPLACED);
  }

  #requireFlow(): OAuthFlow {
    if (!this.flow) throw new CredentialError("it takes a personal token", "invalid_params");
    return this.flow;
  }

  async #connect(callerId: string, tokens: Tokens & Pick<Grant, "oauth">): Promise<void> {
    const connectedAt = this.context.clock.now();
    const grant: Grant = {
      format: 1,
      id: randomUUID(),
      destination: this.#destinations.join(" "),
      connectedAt,
      ...tokens,
    };
    await this.grants.update(this.grants.entryOf(this.server, callerId), (old) => ({
      ...grant,
      replaced: this.#replacedBy(old),
    }));
    this.context.log.info("an account was connected", { caller: callerId });
  }
}
