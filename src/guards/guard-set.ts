import { Matcher } from "../policy/matcher.js";
import { uriSubject } from "../policy/subject.js";
import { matchesWho } from "../policy/who.js";
import type { Caller } from "../protocol/caller.js";
import type { Guard } from "./config.js";

interface ServerGuard {
  readonly guard: Guard;
  readonly matchers: readonly Matcher[];
}

const NONE: readonly Guard[] = [];

/** The guards of one config, by the server that they are on. */
export class GuardSet {
  readonly #byServer = new Map<string, readonly ServerGuard[]>();

  constructor(guards: readonly Guard[], servers: Iterable<string>) {
    const all = guards.map((guard) => ({ guard, matchers: guard.on.map((each) => new Matcher(each)) }));
    for (const server of servers) {
      const own = all
        .map(({ guard, matchers }) => ({ guard, matchers: matchers.filter((m) => m.server.matches(server)) }))
        .filter(({ matchers }) => matchers.length > 0);
      if (own.length > 0) this.#byServer.set(server, own);
    }
  }

  /** Those whose `on` and `who` match, in order. Without a name, all on that server that are for the caller. */
  matching(caller: Caller, server: string, name: string | undefined, isUri = false): readonly Guard[] {
    const candidates = this.#byServer.get(server);
    if (!candidates) return NONE;
    const subject = isUri && name !== undefined ? uriSubject(name) : name;
    let found: Guard[] | undefined;
    for (const { guard, matchers } of candidates) {
      const isOn = subject === undefined || matchers.some((matcher) => matcher.catches(subject));
      if (isOn && matchesWho(guard.who, caller)) (found ??= []).push(guard);
    }
    return found ?? NONE;
  }

  /** The `redact` guards on any part of a server. */
  redacting(caller: Caller, server: string): readonly Guard[] {
    const all = this.matching(caller, server, undefined);
    return all.length === 0 ? all : all.filter(({ action }) => action === "redact");
  }
}
