import type { AuthConfig } from "../../auth/config.js";
import { subjectIn } from "../../auth/oidc/claims.js";
import { endOf, isPersonalKey } from "../../auth/personal/record.js";
import type { SignIn, SignIns } from "../../auth/server/sign-ins.js";
import type { Config } from "../../config/config.js";
import type { Caller } from "../../protocol/caller.js";
import { StoreUnavailable } from "../../store/store.js";
import type { EndedSignIns, SignInList, SignInSummary } from "../api/contract.js";
import { ApiError } from "../api/errors.js";
import type { SignInsQuery } from "../api/requests.js";
import type { BrowserSessions } from "../browser/sessions.js";

const NO_SUCH_SIGN_IN = "No sign-in or personal key has that id. It may have ended already.";

export interface SignInDirectoryOptions {
  readonly signIns: SignIns;
  readonly sessions: BrowserSessions;
  readonly auth: () => Config["auth"];
}

/** Who is ending something, for the audit trail. */
export interface Actor {
  readonly caller: Caller;
  readonly address: string | undefined;
}

/** Hosts' sign-ins and personal keys, as the pages and the API show and end them. Methods throw an `ApiError`. */
export class SignInDirectory {
  constructor(private readonly options: SignInDirectoryOptions) {}

  async of(caller: Caller): Promise<SignInSummary[]> {
    return (await stored(this.options.signIns.list(caller.id))).map((each) => this.#summaryOf(each));
  }

  async list({ person, q, offset, limit }: SignInsQuery): Promise<SignInList> {
    const text = q?.trim().toLowerCase() ?? "";
    const found = (await stored(this.options.signIns.list()))
      .map((each) => this.#summaryOf(each))
      .filter((each) => person === undefined || belongsTo(each, person))
      .filter((each) => `${each.person}\n${each.name}\n${each.id}`.toLowerCase().includes(text));
    return { total: found.length, signIns: found.slice(offset, offset + limit) };
  }

  /** Someone else's is answered as one that does not exist. */
  async endOwn(id: string, actor: Actor): Promise<EndedSignIns> {
    const signIn = await stored(this.options.signIns.get(id));
    if (signIn?.callerId !== actor.caller.id) throw new ApiError(404, NO_SUCH_SIGN_IN);
    return this.end(id, actor, "ended_by_owner");
  }

  async end(id: string, { caller, address }: Actor, reason = "ended_by_admin"): Promise<EndedSignIns> {
    const ended = await stored(this.options.signIns.end(id, { reason, by: caller.id, address }));
    if (!ended) throw new ApiError(404, NO_SUCH_SIGN_IN);
    return { ended: [this.#summaryOf(ended)], notes: [] };
  }

  /** Their browser sessions go first, so that nothing new is made with one meanwhile. */
  async endAll(person: string, { caller, address }: Actor): Promise<EndedSignIns> {
    const { signIns, sessions } = this.options;
    const callerId = await this.#callerIdOf(person);
    const ending = { reason: "ended_by_admin", by: caller.id, address };
    await stored(sessions.signOutEverywhere(callerId));
    const ended = await stored(signIns.endAll(callerId, ending));
    const everything = { id: "all", callerId, user: undefined, name: "", endpoint: undefined };
    signIns.audit("sign-in/end-all", everything, ending);
    const note = callerId.startsWith("key:")
      ? 'Their key in the config works until you remove it from "auth.keys".'
      : "They can sign in again, and use the provider's own tokens, until you disable them at the identity provider.";
    return { ended: ended.map((each) => this.#summaryOf(each)), notes: [note] };
  }

  get #auth(): AuthConfig | undefined {
    const auth = this.options.auth();
    return typeof auth === "object" ? auth : undefined;
  }

  /** A name that matches nobody is refused, so that a slip does not pass for success. */
  async #callerIdOf(person: string): Promise<string> {
    const { signIns } = await this.list({ person, q: undefined, offset: 0, limit: Infinity });
    const ids = [...new Set(signIns.map(({ callerId }) => callerId))];
    if (ids.length > 1)
      throw new ApiError(409, `Several people have that name. Give one of their ids: ${ids.join(", ")}`);
    if (ids[0] !== undefined) return ids[0];
    const { keys = [], oidc } = this.#auth ?? {};
    const isId = oidc !== undefined && person.startsWith(`user:${oidc.issuer} `);
    if (isId || keys.some(({ name }) => person === `key:${name}`)) return person;
    const id = oidc ? `user:${oidc.issuer} <subject>` : "key:<name>";
    const fix = `To end only browser sessions, give the id that the audit trail shows: "${id}".`;
    throw new ApiError(404, `Nobody by that name has a sign-in or a personal key. ${fix}`);
  }

  /** Field by field, since a record also holds its secrets. */
  #summaryOf(signIn: SignIn): SignInSummary {
    const { id, callerId, user, name, endpoint, createdAt, lastUsedAt, expiresAt } = signIn;
    const subject = subjectIn(callerId);
    const person = subject === undefined ? callerId : `user:${user ?? subject}`;
    const common = { id, callerId, person, name, createdAt, lastUsedAt };
    if (!isPersonalKey(signIn)) return { ...common, kind: "host", endpoint, readOnly: false, expiresAt };
    const { view, readOnly } = signIn;
    return { ...common, kind: "key", view, readOnly, expiresAt: endOf(signIn, this.#auth?.personalKeys) };
  }
}

/** `person` is a caller's id, or names them as a rule does, with or without `user:`. */
function belongsTo({ callerId, person: name }: SignInSummary, person: string): boolean {
  const subject = subjectIn(callerId);
  const names = subject === undefined ? [callerId] : [callerId, name, `user:${subject}`];
  return names.includes(person) || names.includes(`user:${person}`);
}

function stored<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    if (!(error instanceof StoreUnavailable)) throw error;
    throw new ApiError(503, "The gateway's store is unavailable. Try again shortly.");
  });
}
