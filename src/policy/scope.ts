import { LRUCache } from "lru-cache";
import { fingerprint } from "../util/fingerprint.js";
import type { Matcher } from "./matcher.js";
import { type Subject, templateSubject, uriSubject } from "./subject.js";

export type SubjectKind = "tool" | "prompt" | "resource" | "template";
export type ServerAccess = "none" | "some" | "all";

export interface Decision {
  readonly allowed: boolean;
  /** The `at` of the rule or view that decided. Absent if no rule speaks of it. */
  readonly rule: string | undefined;
  /** That rule would allow the tool, but for its `readOnly`. */
  readonly isReadOnlyRule?: true;
}

/** What one caller may use at one endpoint. Names and URIs are the upstream's own. */
export interface Scope {
  /** Short, and equal only for equal rights, also across reloads. */
  readonly key: string;
  /** `"none"` and `"all"` are certain. With `"some"`, each item has to be asked about. */
  reach(server: string): ServerAccess;
  allowsTool(server: string, name: string, isReadOnly: boolean): boolean;
  allowsPrompt(server: string, name: string): boolean;
  allowsUri(server: string, uri: string): boolean;
  allowsTemplate(server: string, template: string): boolean;
  explain(server: string, kind: SubjectKind, name: string, isReadOnly: boolean): Decision;
}

/** One pattern of a rule or view, and the decision that it stands for. */
export interface Clause {
  readonly matcher: Matcher;
  readonly readOnly: boolean;
  readonly decision: Decision;
}

export interface Rights {
  readonly allow: readonly Clause[];
  /** The rules' denials, then the view's exclusions. */
  readonly deny: readonly Clause[];
  readonly include: readonly Clause[];
  /** The decision about what `include` leaves out. */
  readonly outsideView: Decision;
  /** What a narrowed personal key holds. It applies beside `include`. */
  readonly narrowing?: readonly Clause[] | undefined;
}

interface ServerRights extends Omit<Rights, "outsideView"> {
  readonly reach: ServerAccess;
  /** Whether every pattern is `*`, so that a name makes no difference. */
  readonly isUniform: boolean;
}

const UNMENTIONED: Decision = { allowed: false, rule: undefined };
const MAX_SERVERS = 1_024;

export class RuleScope implements Scope {
  readonly key: string;
  readonly #rights: Rights;
  readonly #byServer = new LRUCache<string, ServerRights>({ maxSize: MAX_SERVERS, sizeCalculation: () => 1 });

  constructor(rights: Rights) {
    const lists = [rights.allow, rights.deny, rights.include, rights.narrowing];
    const content = lists
      .filter((clauses) => clauses !== undefined)
      .map((clauses) =>
        [
          ...new Set(
            clauses.map(({ matcher, readOnly }) => `${readOnly} ${matcher.server.text}/${matcher.name.text}`),
          ),
        ].sort(),
      );
    this.key = fingerprint(JSON.stringify(content), 24);
    this.#rights = rights;
  }

  reach(server: string): ServerAccess {
    return this.#on(server).reach;
  }

  allowsTool(server: string, name: string, isReadOnly: boolean): boolean {
    return this.explain(server, "tool", name, isReadOnly).allowed;
  }

  allowsPrompt(server: string, name: string): boolean {
    return this.explain(server, "prompt", name, true).allowed;
  }

  allowsUri(server: string, uri: string): boolean {
    return this.explain(server, "resource", uri, true).allowed;
  }

  allowsTemplate(server: string, template: string): boolean {
    return this.explain(server, "template", template, true).allowed;
  }

  explain(server: string, kind: SubjectKind, name: string, isReadOnly: boolean): Decision {
    const { allow, deny, include, narrowing, reach, isUniform } = this.#on(server);
    const subject = isUniform ? name : subjectOf(kind, name);
    const writes = kind === "tool" && !isReadOnly;
    for (const { matcher, decision } of deny) if (matcher.catches(subject)) return decision;
    const permit = firstAdmitting(allow, subject, writes);
    if (permit === undefined) {
      const limited = writes && firstAdmitting(allow, subject, false);
      return limited ? { allowed: false, rule: limited.decision.rule, isReadOnlyRule: true } : UNMENTIONED;
    }
    if (firstAdmitting(include, subject, writes) === undefined) return this.#rights.outsideView;
    if (narrowing && firstAdmitting(narrowing, subject, writes) === undefined) return UNMENTIONED;
    // A template can overlap both a rule and a view that have nothing in common.
    return reach === "none" ? UNMENTIONED : permit.decision;
  }

  #on(server: string): ServerRights {
    let rights = this.#byServer.get(server);
    if (rights === undefined) this.#byServer.set(server, (rights = narrow(this.#rights, server)));
    return rights;
  }
}

function subjectOf(kind: SubjectKind, name: string): Subject {
  if (kind === "resource") return uriSubject(name);
  return kind === "template" ? templateSubject(name) : name;
}

function firstAdmitting(clauses: readonly Clause[], subject: Subject, writes: boolean): Clause | undefined {
  for (const clause of clauses)
    if (!(writes && clause.readOnly) && clause.matcher.admits(subject)) return clause;
  return undefined;
}

function narrow(rights: Rights, server: string): ServerRights {
  const onServer = (clauses: readonly Clause[]): Clause[] =>
    clauses.filter(({ matcher }) => matcher.server.matches(server));
  const deny = onServer(rights.deny);
  const isLive = ({ matcher }: Clause): boolean =>
    !deny.some((denial) => denial.matcher.name.matches(matcher.name.text));
  const allow = onServer(rights.allow).filter(isLive);
  const include = onServer(rights.include).filter(isLive);
  const narrowing = rights.narrowing && onServer(rights.narrowing).filter(isLive);
  const bounds = narrowing ? [include, narrowing] : [include];

  const isTotal = ({ matcher, readOnly }: Clause): boolean => matcher.isEverything && !readOnly;
  const isInView = ({ matcher: { name, uri } }: Clause): boolean =>
    bounds.every((clauses) =>
      clauses.some(({ matcher }) => matcher.name.overlaps(name) || matcher.uri.overlaps(uri)),
    );
  const isAll = deny.length === 0 && allow.some(isTotal) && bounds.every((clauses) => clauses.some(isTotal));
  const reach = isAll ? "all" : allow.some(isInView) ? "some" : "none";
  const isUniform = [...allow, ...deny, ...bounds.flat()].every(({ matcher }) => matcher.isEverything);
  return { allow, deny, include, narrowing, reach, isUniform };
}
