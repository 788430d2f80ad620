import { randomBytes } from "node:crypto";
import type { Audit } from "../../telemetry/audit.js";
import { newTraceId } from "../../telemetry/trace-context.js";
import { People, type PeopleOptions } from "./people.js";
import { SealedRecords, shortDigest } from "./records.js";
import { Revocations, type RevocationsOptions } from "./revocations.js";

/** Something that acts for a caller until it expires or is ended. Each kind adds fields of its own. */
export interface SignIn {
  /** From `newSignInId`. It is no secret. */
  readonly id: string;
  /** `host` for one that the authorization server made. */
  readonly kind: string;
  readonly callerId: string;
  /** The value of `auth.oidc.userClaim`. */
  readonly user: string | undefined;
  /** What people know it by, such as the host's name. It is untrusted text. */
  readonly name: string;
  /** The path of the one endpoint that it is for. Absent: all of them. */
  readonly endpoint: string | undefined;
  readonly createdAt: number;
  /** To within 15 minutes. Absent until it is first used. */
  readonly lastUsedAt: number | undefined;
  readonly expiresAt: number;
}

/** Why a sign-in ends, for the audit trail. */
export interface SignInEnding {
  /** One word or a few joined by `_`, such as `revoked`. */
  readonly reason: string;
  /** The id of the caller who ended it. */
  readonly by?: string;
  readonly address?: string | undefined;
}

export interface SignInsOptions extends RevocationsOptions, Omit<PeopleOptions, "onRefused"> {
  /** That of the config in force. */
  readonly audit: () => Audit | undefined;
}

const ID = /^[\w-]{22}\.[\w-]{22}$/;

/** It begins with its caller's digest, so that one caller's are found together, and any by its id alone. */
export function newSignInId(callerId: string): string {
  return `${shortDigest(callerId)}.${randomBytes(16).toString("base64url")}`;
}

/** The stored sign-ins, and the people behind them. It outlasts reloads. Methods reject with `StoreUnavailable`. */
export class SignIns {
  readonly people: People;
  readonly revocations: Revocations;
  readonly #records: SealedRecords<SignIn>;

  constructor(private readonly options: SignInsOptions) {
    this.#records = new SealedRecords("sign-in", options);
    this.revocations = new Revocations(options);
    this.people = new People({
      ...options,
      // Other kinds are only out of use until their owner signs in again.
      onRefused: (callerId) =>
        this.endWhere(callerId, ({ kind }) => kind === "host", { reason: "refused_by_provider" }),
    });
  }

  /** Whoever adds a kind bounds how many of it a caller has. */
  add(signIn: SignIn): Promise<void> {
    return this.#records.set(signIn.id, signIn, signIn.expiresAt - this.options.clock.now());
  }

  /** `id` may be anyone's text. */
  async get(id: string): Promise<SignIn | undefined> {
    const signIn = ID.test(id) ? await this.#records.get(id) : undefined;
    return signIn && this.#isLive(signIn) ? signIn : undefined;
  }

  /** One caller's or everyone's, the last used first. They hold their kinds' secrets: pick what to show. */
  async list(callerId?: string): Promise<SignIn[]> {
    const all = await this.#records.list(callerId === undefined ? "" : `${shortDigest(callerId)}.`);
    const lastSeen = ({ lastUsedAt, createdAt }: SignIn): number => lastUsedAt ?? createdAt;
    return all.filter((each) => this.#isLive(each)).sort((a, b) => lastSeen(b) - lastSeen(a));
  }

  /** Changes one while nobody else can, such as its `lastUsedAt`. Gives undefined if it has ended. */
  update<T extends SignIn>(id: string, edit: (signIn: T) => T): Promise<T | undefined> {
    return this.#records.withLease(id, async (signIn) => {
      if (!signIn || !this.#isLive(signIn)) return undefined;
      const edited = edit(signIn as T);
      if (edited !== signIn) await this.add(edited);
      return edited;
    });
  }

  /** Ends one on every replica, and audits that. Gives it, if there was one. */
  async end(id: string, ending: SignInEnding): Promise<SignIn | undefined> {
    const signIn = await this.get(id);
    if (signIn) await this.#end([signIn], ending);
    return signIn;
  }

  async endWhere(
    callerId: string,
    matches: (signIn: SignIn) => boolean,
    ending: SignInEnding,
  ): Promise<SignIn[]> {
    const signIns = (await this.list(callerId)).filter(matches);
    await this.#end(signIns, ending);
    return signIns;
  }

  /** Ends all of a caller's, and forgets the provider's tokens for them. */
  async endAll(callerId: string, ending: SignInEnding): Promise<SignIn[]> {
    const ended = await this.endWhere(callerId, () => true, ending);
    await this.people.forget(callerId);
    return ended;
  }

  /** Writes what happened to a sign-in to the audit trail. `by` is set if another caller did it. */
  audit(
    method: string,
    signIn: Pick<SignIn, "callerId" | "user" | "name" | "endpoint"> & { readonly id?: string },
    { reason, by, address }: SignInEnding,
    decision: "allowed" | "denied" = "allowed",
  ): void {
    const isOwn = by === undefined || by === signIn.callerId;
    this.options.audit()?.record({
      time: this.options.clock.now(),
      caller: by ?? signIn.callerId,
      user: isOwn ? signIn.user : undefined,
      host: signIn.name,
      address,
      endpoint: signIn.endpoint?.split("/")[2],
      method,
      name: isOwn ? signIn.id : `${signIn.id} of ${signIn.callerId}`,
      decision,
      outcome: reason,
      durationMs: 0,
      traceId: newTraceId(),
    });
  }

  /** The record goes first: a revocation is forgotten after a while, and what it hid would then be back. */
  async #end(signIns: readonly SignIn[], ending: SignInEnding): Promise<void> {
    const deleted: string[] = [];
    try {
      for (const signIn of signIns) {
        // Under the lease, or a refresh that is under way would write it back.
        await this.#records.withLease(signIn.id, () => this.#records.delete(signIn.id));
        deleted.push(signIn.id);
        this.audit("sign-in/end", signIn, ending);
      }
    } finally {
      await this.revocations.add(deleted);
    }
  }

  #isLive({ expiresAt }: SignIn): boolean {
    return this.options.clock.now() < expiresAt;
  }
}
