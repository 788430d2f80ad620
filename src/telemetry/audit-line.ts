import type { GuardVerdict } from "../protocol/call.js";
import { redactedStart } from "./scrub.js";

export interface AuditEntry {
  /** Milliseconds since the Unix epoch. */
  readonly time: number;
  /** The caller's id. */
  readonly caller: string;
  readonly user?: string | undefined;
  readonly groups?: readonly string[] | undefined;
  /** The id of the personal key that was used. */
  readonly personalKey?: string | undefined;
  readonly host?: string | undefined;
  readonly address?: string | undefined;
  readonly endpoint?: string | undefined;
  readonly method: string;
  readonly server?: string | undefined;
  readonly name?: string | undefined;
  readonly decision: "allowed" | "denied" | "held" | "rate_limited" | "unknown";
  readonly outcome: string;
  readonly guards?: readonly GuardVerdict[] | undefined;
  readonly resultBytes?: number | undefined;
  /** Set for a change of config, as the next two may be. */
  readonly during?: "start" | "reload" | undefined;
  /** The included file that a server is from. */
  readonly file?: string | undefined;
  /** The names of the settings that changed. */
  readonly settings?: readonly string[] | undefined;
  readonly durationMs: number;
  readonly traceId: string;
  /** Set on a line that stands for this many refusals, of which it is the last. */
  readonly count?: number | undefined;
  /** Raw JSON text. */
  readonly arguments?: string | undefined;
}

export interface ParsedLine {
  readonly time: number;
  readonly fields: Readonly<Record<string, unknown>>;
}

/** The fields that say who made a call, with their text. */
interface CallerText {
  readonly entry: Pick<AuditEntry, "caller" | "user" | "personalKey" | "host" | "address" | "endpoint">;
  readonly groups: string;
  readonly text: string;
}

const MAX_LIST_LENGTH = 8 * 1024;
const MAX_FIELD_LENGTH = 1_024;
const MAX_ARGUMENTS_LENGTH = 16 * 1024;
const MAX_REMEMBERED = 4_096;
export const TRACE_ID = /^[\da-f]{32}$/;

/** Turns entries into JSON lines. Most fields repeat, so each is redacted and quoted once. */
export class AuditLines {
  readonly #redact: (text: string) => string;
  readonly #withArguments: boolean;
  readonly #quoted = new Map<string, string>();
  /** By the caller's list of groups, which lasts as long as their key or token is remembered. */
  readonly #callers = new WeakMap<readonly string[], CallerText>();
  #second = NaN;
  #secondText = "";

  constructor(redact: (text: string) => string, withArguments: boolean) {
    this.#redact = redact;
    this.#withArguments = withArguments;
  }

  of(entry: AuditEntry): string {
    const { traceId } = entry;
    return (
      `{"time":"${this.#time(entry.time)}"` +
      this.#caller(entry) +
      this.#field(',"method":', entry.method) +
      this.#field(',"server":', entry.server) +
      this.#field(',"name":', entry.name) +
      `,"decision":"${entry.decision}"` +
      this.#field(',"outcome":', entry.outcome) +
      (entry.guards?.length ? `,"guards":${JSON.stringify(entry.guards)}` : "") +
      (entry.count === undefined ? "" : `,"count":${entry.count}`) +
      (entry.during === undefined ? "" : this.#change(entry)) +
      (entry.resultBytes === undefined ? "" : `,"resultBytes":${entry.resultBytes}`) +
      `,"durationMs":${Math.round(entry.durationMs * 1000) / 1000 || 0}` +
      (TRACE_ID.test(traceId) ? `,"traceId":"${traceId}"` : this.#field(',"traceId":', traceId)) +
      (this.#withArguments && entry.arguments ? `,"arguments":${this.#arguments(entry.arguments)}}\n` : "}\n")
    );
  }

  #caller(entry: AuditEntry): string {
    const { caller, user, groups, personalKey, host, address, endpoint } = entry;
    const known = groups && this.#callers.get(groups);
    const last = known?.entry;
    if (
      last?.caller === caller &&
      last.user === user &&
      last.personalKey === personalKey &&
      last.host === host &&
      last.address === address &&
      last.endpoint === endpoint
    )
      return known!.text;
    const groupsText = known?.groups ?? this.#list(',"groups":', groups);
    const text = [
      this.#field(',"caller":', caller),
      this.#field(',"user":', user),
      groupsText,
      this.#field(',"personalKey":', personalKey),
      this.#field(',"host":', host),
      this.#field(',"address":', address),
      this.#field(',"endpoint":', endpoint),
    ].join("");
    if (groups && (host?.length ?? 0) <= MAX_FIELD_LENGTH)
      this.#callers.set(groups, {
        entry: { caller, user, personalKey, host, address, endpoint },
        groups: groupsText,
        text,
      });
    return text;
  }

  #change({ during, file, settings }: AuditEntry): string {
    return `,"during":"${during}"${this.#field(',"file":', file)}${this.#list(',"settings":', settings)}`;
  }

  #list(label: string, values: readonly string[] | undefined): string {
    if (!values?.length) return "";
    let text = "";
    for (const value of values) {
      const next = this.#field(text && ",", value);
      if (text.length + next.length > MAX_LIST_LENGTH)
        return `${label}[${text},"… (${values.length} in all)"]`;
      text += next;
    }
    return `${label}[${text}]`;
  }

  #time(time: number): string {
    const second = Math.floor(time / 1000);
    if (second !== this.#second) {
      this.#second = second;
      this.#secondText = new Date(second * 1000).toISOString().slice(0, -"000Z".length);
    }
    return `${this.#secondText}${String(Math.floor(time) % 1000).padStart(3, "0")}Z`;
  }

  #field(label: string, value: string | undefined): string {
    if (value === undefined) return "";
    let quoted = this.#quoted.get(value);
    if (quoted === undefined) {
      quoted = JSON.stringify(redactedStart(value, MAX_FIELD_LENGTH, this.#redact));
      if (this.#quoted.size === MAX_REMEMBERED) this.#quoted.clear();
      if (value.length <= MAX_FIELD_LENGTH) this.#quoted.set(value, quoted);
    }
    return label + quoted;
  }

  /** As they were sent, or as a string if cutting or redacting left no valid JSON. */
  #arguments(json: string): string {
    const text = redactedStart(json, MAX_ARGUMENTS_LENGTH, this.#redact);
    try {
      JSON.parse(text);
      return text.replace(/[\r\n]/g, " ");
    } catch {
      return JSON.stringify(text);
    }
  }
}

/** `undefined` for a damaged line. */
export function parseLine(line: string): ParsedLine | undefined {
  try {
    const fields = JSON.parse(line) as ParsedLine["fields"];
    const time = typeof fields.time === "string" ? Date.parse(fields.time) : NaN;
    return Number.isNaN(time) ? undefined : { time, fields };
  } catch {
    return undefined;
  }
}

/** Marks a gap in the trail. */
export function lossLine(time: number, lost: number): string {
  return `${JSON.stringify({ time: new Date(time), lost })}\n`;
}
