import type { GuardVerdict } from "../protocol/call.js";
import { redactedStart } from "./scrub.js";

export interface AuditEntry {
  /** Milliseconds since the Unix epoch. */
  readonly time: number;
  /** The caller's id. */
  readonly caller: string;
  readonly user?: string | undefined;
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
  readonly durationMs: number;
  readonly traceId: string;
  /** Set on a line that stands for this many refusals, of which it is the last. */
  readonly count?: number | undefined;
  /** Raw JSON text. */
  readonly arguments?: string | undefined;
}

const MAX_FIELD_LENGTH = 1_024;
const MAX_ARGUMENTS_LENGTH = 16 * 1024;
const MAX_REMEMBERED = 4_096;
const TRACE_ID = /^[\da-f]{32}$/;

/** Turns entries into JSON lines. Most fields repeat, so each is redacted and quoted once. */
export class AuditLines {
  readonly #redact: (text: string) => string;
  readonly #withArguments: boolean;
  readonly #quoted = new Map<string, string>();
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
      this.#field(',"caller":', entry.caller) +
      this.#field(',"user":', entry.user) +
      this.#field(',"personalKey":', entry.personalKey) +
      this.#field(',"host":', entry.host) +
      this.#field(',"address":', entry.address) +
      this.#field(',"endpoint":', entry.endpoint) +
      this.#field(',"method":', entry.method) +
      this.#field(',"server":', entry.server) +
      this.#field(',"name":', entry.name) +
      `,"decision":"${entry.decision}"` +
      this.#field(',"outcome":', entry.outcome) +
      (entry.guards?.length ? `,"guards":${JSON.stringify(entry.guards)}` : "") +
      (entry.count === undefined ? "" : `,"count":${entry.count}`) +
      `,"durationMs":${Math.round(entry.durationMs * 1000) / 1000 || 0}` +
      (TRACE_ID.test(traceId) ? `,"traceId":"${traceId}"` : this.#field(',"traceId":', traceId)) +
      (this.#withArguments && entry.arguments ? `,"arguments":${this.#arguments(entry.arguments)}}\n` : "}\n")
    );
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

/** Marks a gap in the trail. */
export function lossLine(time: number, lost: number): string {
  return `${JSON.stringify({ time: new Date(time), lost })}\n`;
}
