import type { DefinitionChange } from "../catalog/definition-change.js";
import type { FetchInfo } from "../catalog/definition-history.js";
import { DAY_MS } from "../util/clock.js";

const MAX_HISTORY = 32;
const MAX_HISTORY_LENGTH = 512 * 1024;
const MAX_TOOLS = 1024;
const MAX_TOOLS_LENGTH = 2 * 1024 * 1024;
const MAX_APPROVALS_PER_TOOL = 100;
/** Of one tool's definitions that were found on callers' own connections. */
const MAX_WAITING = 8;
/** After this long such a definition may be replaced by a newer one. */
const MIN_WAITING_MS = DAY_MS;

export interface ListedTool {
  readonly digest: string;
  wording(): string;
}

export interface StoredChange extends Omit<DefinitionChange, "server" | "diff"> {
  readonly before: string | undefined;
  readonly after: string;
}

interface Version {
  readonly digest: string;
  readonly wording: string;
  /** The profiles that were last given it: since which step of the tool's `turn` counter, and since when. */
  readonly audiences: Record<string, { readonly turn: number; readonly at: number }>;
  /** The caller on whose own connection it was found. */
  readonly finder?: string;
  waitsSince?: number;
}

interface ToolRecord {
  readonly tool: string;
  turn: number;
  /** The last to be seen is last. */
  versions: Version[];
  approvals: { readonly digest: string; readonly by: string }[];
  approvedWording?: string;
}

/**
 * The record of some of one server's tools, which is read and written as one value. Each profile is followed
 * apart, so a tool that differs between them is not taken to change back and forth.
 */
export class RecordPage {
  readonly #tools: Map<string, ToolRecord>;
  #history: StoredChange[];

  constructor(text: string | undefined) {
    const { tools = [], history = [] } = JSON.parse(text ?? "{}") as {
      tools?: ToolRecord[];
      history?: StoredChange[];
    };
    this.#tools = new Map(tools.map((record) => [record.tool, record]));
    this.#history = history;
  }

  /** Absent if there is nothing to keep. */
  serialise(): string | undefined {
    if (this.#tools.size + this.#history.length === 0) return undefined;
    return JSON.stringify({ tools: [...this.#tools.values()], history: this.#history });
  }

  approvals(): [tool: string, digest: string][] {
    return [...this.#tools.values()].flatMap(({ tool, approvals }) =>
      approvals.map(({ digest }): [string, string] => [tool, digest]),
    );
  }

  pending(): StoredChange[] {
    return [...this.#tools.values()].flatMap((record) =>
      record.versions.filter(waits).map((version) => waitingChange(record, version)),
    );
  }

  /** The newest first. */
  history(): StoredChange[] {
    return this.#history.toReversed();
  }

  /** `listed` are all of this page's tools that the list has. A server's very first list is no change. */
  record(listed: ReadonlyMap<string, ListedTool>, fetch: FetchInfo, isFirst: boolean): void {
    const hasRoom = this.#makeRoom();
    for (const record of this.#tools.values()) {
      if (!listed.has(record.tool)) this.#recordAbsence(record, fetch);
    }
    for (const [tool, seen] of listed) {
      if (fetch.isOwn && !hasRoom && !this.#tools.has(tool)) continue;
      const record = this.#tools.get(tool) ?? { tool, turn: 0, versions: [], approvals: [] };
      this.#tools.set(tool, record);
      if (fetch.isOwn) this.#recordOwn(record, seen, fetch);
      else this.#recordShared(record, seen, fetch, isFirst);
      // The last one stays in any case, as what the next is compared with.
      record.versions = record.versions.filter(
        (each, index, all) => isInUse(each) || index === all.length - 1,
      );
    }
  }

  /** Says whether that definition was waiting. */
  approve(tool: string, digest: string, by: string): boolean {
    const record = this.#tools.get(tool);
    const version = record?.versions.find((each) => each.digest === digest && waits(each));
    if (!record || !version) return false;
    this.#remember({ ...waitingChange(record, version), state: "approved", approvedBy: by });
    version.waitsSince = undefined;
    record.approvals = [...record.approvals, { digest, by }].slice(-MAX_APPROVALS_PER_TOOL);
    record.approvedWording = version.wording;
    return true;
  }

  /** Says whether that definition was approved. If it is still listed, it waits as it did before. */
  withdraw(tool: string, digest: string, now: number): boolean {
    const record = this.#tools.get(tool);
    if (!record?.approvals.some((each) => each.digest === digest)) return false;
    const isIt = (change: StoredChange): boolean =>
      change.tool === tool && change.digest === digest && change.state === "approved";
    const approval = this.#history.find(isIt);
    if (record.approvals.at(-1)!.digest === digest) record.approvedWording = approval?.before;
    record.approvals = record.approvals.filter((each) => each.digest !== digest);
    const version = record.versions.find(
      (each) => each.digest === digest && (hasAudience(each) || each.finder !== undefined),
    );
    if (version) version.waitsSince = approval?.at ?? now;
    this.#history = this.#history
      .filter((change) => !version || change !== approval)
      .map((change) => (isIt(change) ? { ...change, state: "recorded", approvedBy: undefined } : change));
    return true;
  }

  #recordAbsence(record: ToolRecord, fetch: FetchInfo): void {
    const { audience, at } = fetch;
    const last = record.versions.find((each) => each.audiences[audience]);
    this.#removeAudience(record, fetch);
    const { tool } = record;
    if (last && !last.audiences[audience] && !this.#wasRemoved(tool))
      this.#remember({ tool, digest: last.digest, at, state: "removed", before: last.wording, after: "" });
  }

  #wasRemoved(tool: string): boolean {
    return this.#history.findLast((change) => change.tool === tool)?.state === "removed";
  }

  #recordShared(record: ToolRecord, seen: ListedTool, fetch: FetchInfo, isFirst: boolean): void {
    const { tool, versions } = record;
    const { digest } = seen;
    const { audience, at, isPinned } = fetch;
    const last = versions.find((each) => each.audiences[audience]);
    const since = last?.audiences[audience];
    const known = versions.find((each) => each.digest === digest);
    // Answers can overtake each other, also between replicas.
    if (since && at < since.at && known !== last) return;
    const version = known ?? { digest, wording: seen.wording(), audiences: {} };
    const approval = record.approvals.find((each) => each.digest === digest);
    if (isPinned && !approval) version.waitsSince ??= at;
    if (version === last) return;

    // If another profile has come to it since, the change has been recorded.
    const isNew =
      !known ||
      (!since && this.#wasRemoved(tool)) ||
      (since && Object.values(known.audiences).every(({ turn }) => turn < since.turn));
    const before = (last ?? versions.at(-1))?.wording;
    this.#removeAudience(record, fetch);
    version.audiences[audience] = { turn: ++record.turn, at };
    record.versions = [...versions.filter((each) => each !== version), version];
    if (!isNew || isFirst || (isPinned && !approval)) return;
    const state = isPinned ? "approved" : "recorded";
    const approvedBy = isPinned ? approval?.by : undefined;
    this.#remember({ tool, digest, at, state, approvedBy, before, after: version.wording });
  }

  #recordOwn(record: ToolRecord, seen: ListedTool, fetch: FetchInfo): void {
    const { digest } = seen;
    const { audience, at } = fetch;
    const known = record.versions.find((each) => each.digest === digest);
    if (known?.finder !== audience) this.#removeAudience(record, fetch);
    if (record.approvals.some((each) => each.digest === digest)) return;
    if (known) return void (known.waitsSince ??= at);
    const found = record.versions.filter((each) => each.finder !== undefined && waits(each));
    if (found.length >= MAX_WAITING) {
      if (at - found[0]!.waitsSince! < MIN_WAITING_MS) return;
      this.#stopWaiting(record, found[0]!);
    }
    record.versions.push({
      digest,
      wording: seen.wording(),
      audiences: {},
      finder: audience,
      waitsSince: at,
    });
  }

  /** The audience no longer has the definition that it had. */
  #removeAudience(record: ToolRecord, { audience, at }: FetchInfo): void {
    for (const version of record.versions) {
      const since = version.audiences[audience];
      if (since ? at < since.at : version.finder !== audience || hasAudience(version)) continue;
      delete version.audiences[audience];
      this.#stopWaiting(record, version);
    }
  }

  #stopWaiting(record: ToolRecord, version: Version): void {
    if (waits(version)) this.#remember({ ...waitingChange(record, version), state: "recorded" });
    version.waitsSince = undefined;
  }

  #remember(change: StoredChange): void {
    const history = this.#history;
    history.push(change);
    const length = (): number => sum(history.map(({ before = "", after }) => before.length + after.length));
    while (history.length > MAX_HISTORY || (history.length > 1 && length() > MAX_HISTORY_LENGTH))
      history.shift();
  }

  /** Forgets tools that are no longer listed, those never approved first. Says whether that was enough. */
  #makeRoom(): boolean {
    const records = [...this.#tools.values()];
    let length = sum(records.map(lengthOf));
    const hasRoom = (): boolean => this.#tools.size < MAX_TOOLS && length < MAX_TOOLS_LENGTH;
    const gone = records.filter(({ versions }) => !versions.some(isInUse));
    for (const record of gone.sort((a, b) => a.approvals.length - b.approvals.length)) {
      if (hasRoom()) break;
      this.#tools.delete(record.tool);
      length -= lengthOf(record);
    }
    return hasRoom();
  }
}

function waits({ waitsSince }: Version): boolean {
  return waitsSince !== undefined;
}

function hasAudience({ audiences }: Version): boolean {
  return Object.keys(audiences).length > 0;
}

function isInUse(version: Version): boolean {
  return waits(version) || hasAudience(version);
}

/** It is compared with what was last approved, so that nothing slips in by way of a version that never was. */
function waitingChange(
  { tool, approvedWording }: ToolRecord,
  { digest, wording, waitsSince }: Version,
): StoredChange {
  return { tool, digest, at: waitsSince!, state: "pending", before: approvedWording, after: wording };
}

function lengthOf({ tool, versions, approvedWording = "" }: ToolRecord): number {
  return tool.length + approvedWording.length + sum(versions.map(({ wording }) => wording.length));
}

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}
