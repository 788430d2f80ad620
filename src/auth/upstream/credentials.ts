import type { ServerConfig } from "../../config/config.js";
import type { Caller } from "../../protocol/caller.js";
import type { CredentialSource } from "../credential.js";
import { AccountSource } from "./account-source.js";
import { Account } from "./account.js";
import { clientCredentialsSource } from "./client-credentials.js";
import { clientMetadata } from "./clients.js";
import type { CredentialContext } from "./context.js";
import type { Grant } from "./grant.js";
import { Grants } from "./grants.js";
import { IdentitySource } from "./identity-headers.js";
import { callbackPath, clientDocumentPath, connectPath } from "./paths.js";
import { ExchangeSource } from "./token-exchange.js";

const LINK_PURPOSE = "account-link";

/** Every upstream's credentials, and callers' accounts. It outlives reloads of the config. */
export class UpstreamCredentials {
  readonly #grants: Grants;

  constructor(private readonly context: CredentialContext) {
    this.#grants = new Grants(context);
  }

  start(): Promise<void> {
    return this.#grants.start();
  }

  /** `source` stands in for the server's own tokens. */
  sourceFor(server: ServerConfig, source = this.#tokenSource(server)): CredentialSource | undefined {
    const names = server.identityHeaders;
    return names && Object.values(names).some(Boolean) ? new IdentitySource(names, source) : source;
  }

  /** Undefined unless each caller brings an account. */
  accountFor(server: ServerConfig): Account | undefined {
    const { credentials } = server;
    if (credentials?.type !== "oauth" && credentials?.type !== "token") return undefined;
    return new Account(this.#contextOf(server), this.#grants, server, credentials);
  }

  /** The page on which a caller connects an account. It neither names the caller nor grants anything. */
  linkFor(server: string, caller: Caller): string {
    const { baseUrl, sealer } = this.context;
    return `${baseUrl()}${connectPath(server)}?for=${sealer.seal(LINK_PURPOSE, caller.id, server)}`;
  }

  /** Whether a link's `for` was made for this server and caller. */
  isLinkFor(server: string, caller: Caller, sealed: string): boolean {
    return this.context.sealer.open(LINK_PURPOSE, caller.id, sealed) === server;
  }

  /** By server, including those that have left the config. */
  grantsOf(caller: Caller): Promise<Map<string, Grant>> {
    return this.#grants.allOf(caller.id);
  }

  /** Says whether the authorization server also revoked it. */
  async disconnect(server: string, caller: Caller, account: Account | undefined): Promise<boolean> {
    let removed: Grant | undefined;
    await this.#grants.update(this.#grants.entryOf(server, caller.id), (grant) => void (removed = grant));
    this.context.log.info("an account was removed", { server, caller: caller.id });
    const grant = account?.applicable(removed);
    return grant && account ? account.revoke(grant) : false;
  }

  clientDocument(server: string, tag: string | undefined): object {
    const baseUrl = this.context.baseUrl();
    return {
      client_id: baseUrl + clientDocumentPath(server, tag),
      ...clientMetadata(baseUrl + callbackPath(server, tag)),
    };
  }

  #tokenSource(server: ServerConfig): CredentialSource | undefined {
    const { name, credentials, transport } = server;
    const context = this.#contextOf(server);
    const account = this.accountFor(server);
    if (account) return new AccountSource(context, this.#grants, account);
    const { endpoint } = transport;
    if (!endpoint) return undefined;
    if (credentials?.type === "tokenExchange")
      return new ExchangeSource(context, name, endpoint, credentials);
    if (credentials?.type !== "clientCredentials") return undefined;
    return clientCredentialsSource(context, name, endpoint, credentials);
  }

  #contextOf({ name }: ServerConfig): CredentialContext {
    return { ...this.context, log: this.context.log.child({ server: name }) };
  }
}
