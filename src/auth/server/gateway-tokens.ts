import { LRUCache } from "lru-cache";
import type { Caller } from "../../protocol/caller.js";
import type { Sealer } from "../../store/sealer.js";
import type { Clock } from "../../util/clock.js";
import type { AdmittedCaller, AuthMethod, Resources } from "../auth-method.js";
import { subjectIn } from "../oidc/claims.js";
import { invalidToken, type Rejection } from "../rejection.js";
import { ownerOf, type Owners } from "./owners.js";
import type { SignIns } from "./sign-ins.js";

const PREFIX = "mfa_";
const PURPOSE = "access-token/1";
const MAX_ACCEPTED_BYTES = 64 * 1024 * 1024;
const TAIL_LENGTH = 22;
/** Proxies refuse a header of over 8 KB. */
const MAX_INLINE_GROUPS_BYTES = 4 * 1024;

const NOT_VALID = invalidToken("The token is not valid, has expired or has been revoked");
const MCP_ONLY = invalidToken("A host's token opens only MCP endpoints. Use an API key or a personal key");
const NO_STORE: Rejection = { status: 503, message: "The token cannot be checked now. Try again shortly" };

/** What an access token holds. */
interface TokenContent {
  readonly signInId: string;
  readonly caller: AdmittedCaller;
  /** Absent: any MCP endpoint. */
  readonly endpoint: string | undefined;
  readonly expiresAt: number;
}

/** A list, since every call carries it. */
type SealedContent = [
  signInId: string,
  expiresAt: number,
  endpoint: string | null,
  callerId: string,
  proof: string,
  // Absent for a key, whose groups are those of the config in force. Groups that are too many are null.
  person?: [name: string | null, scopes: readonly string[], groups: readonly string[] | null],
];

/** It has no `proof` of its own, so that no other method takes it for one of its callers. */
type SignedInCaller = Caller & {
  readonly expiresAt: number;
  readonly signIn: { readonly id: string; readonly owner: AdmittedCaller };
};

interface OpenedToken {
  readonly token: string;
  readonly caller: SignedInCaller;
  readonly endpoint: string | undefined;
}

export interface GatewayTokensOptions {
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly signIns: SignIns;
}

/** The access tokens that the gateway issues. Each is a sealed caller, so any replica can check it by itself. */
export class GatewayTokens implements AuthMethod {
  readonly kind = "token";
  /** By the token's tail, which is its authentication tag. */
  readonly #opened = new LRUCache<string, OpenedToken>({
    maxSize: MAX_ACCEPTED_BYTES,
    sizeCalculation: ({ token, caller }) => 1024 + token.length + 64 * caller.groups.length,
  });

  constructor(
    private readonly options: GatewayTokensOptions,
    private readonly owners: Owners,
  ) {}

  issue({ signInId, expiresAt, endpoint, caller: { id, proof, user, groups } }: TokenContent): string {
    const isLarge = Buffer.byteLength(JSON.stringify(groups)) > MAX_INLINE_GROUPS_BYTES;
    const content: SealedContent = [signInId, expiresAt, endpoint ?? null, id, proof];
    if (user) content[5] = [user.name ?? null, user.scopes, isLarge ? null : groups];
    return PREFIX + this.options.sealer.seal(PURPOSE, "", content);
  }

  /** Whether or not the token still holds. */
  signInIdOf(token: string): string | undefined {
    return this.#open(token)?.[0];
  }

  find(token: string, _resources: Resources, endpoint?: string): Caller | Rejection | undefined {
    if (!token.startsWith(PREFIX)) return undefined;
    const opened = this.#opened.get(token.slice(-TAIL_LENGTH));
    return opened?.token === token ? this.#admit(opened, endpoint) : undefined;
  }

  verify(token: string, _resources: Resources, endpoint?: string): Promise<Caller | Rejection> | undefined {
    return token.startsWith(PREFIX) ? this.#verify(token, endpoint).catch(() => NO_STORE) : undefined;
  }

  current(given: Caller & Partial<SignedInCaller>): Caller | undefined {
    if (!given.signIn) return undefined;
    const caller = given as SignedInCaller;
    const { clock, signIns } = this.options;
    if (clock.now() >= caller.expiresAt || signIns.revocations.has(caller.signIn.id)) return undefined;
    return this.owners.actingFor(caller.signIn.owner, caller);
  }

  #open(token: string): SealedContent | undefined {
    if (!token.startsWith(PREFIX)) return undefined;
    return this.options.sealer.open(PURPOSE, "", token.slice(PREFIX.length));
  }

  async #verify(token: string, endpoint: string | undefined): Promise<Caller | Rejection> {
    const { signIns } = this.options;
    const content = this.#open(token);
    if (!content) return NOT_VALID;
    if (!(await signIns.revocations.isLoaded())) return NO_STORE;
    const [signInId, expiresAt, itsEndpoint, id, proof, person] = content;
    const [name, scopes = [], inlineGroups = []] = person ?? [];
    const groups = inlineGroups ?? (await signIns.people.get(id))?.caller.groups;
    const user = person && {
      subject: subjectIn(id)!,
      name: name ?? undefined,
      scopes,
      token: undefined,
      expiresAt,
    };
    const signIn = { id: signInId, owner: ownerOf(id, proof) };
    const stated: SignedInCaller | undefined = groups && {
      id,
      groups,
      authenticated: true,
      user,
      expiresAt,
      signIn,
    };
    const caller = stated && (this.current(stated) as SignedInCaller | undefined);
    if (!caller) return NOT_VALID;
    const opened = { token, caller, endpoint: itsEndpoint ?? undefined };
    this.#opened.set(token.slice(-TAIL_LENGTH), opened);
    return this.#admit(opened, endpoint);
  }

  /** A person allowed a host to use tools, so its token opens neither the admin API nor the metrics. */
  #admit(opened: OpenedToken, endpoint: string | undefined): Caller | Rejection {
    if (endpoint === undefined) return MCP_ONLY;
    if ((opened.endpoint ?? endpoint) !== endpoint)
      return invalidToken(`The token opens only ${opened.endpoint}. Sign in for this endpoint too`);
    return this.current(opened.caller) ?? NOT_VALID;
  }
}
