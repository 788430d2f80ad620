import { hostname } from "node:os";
import { VERSION } from "../protocol/mcp.js";
import { fingerprint } from "../util/fingerprint.js";
import type { CollectorConfig } from "./audit-config.js";
import { type ParsedLine, parseLine, TRACE_ID } from "./audit-line.js";
import type { TailLine } from "./audit-tail.js";
import { resourceAttributes, SERVICE_NAME } from "./otel-environment.js";

export interface OutgoingEntry extends TailLine, ParsedLine {}

/** How entries are put to a collector. */
export interface CollectorFormat {
  readonly contentType: string;
  encode(entries: readonly OutgoingEntry[]): string;
  /** How many entries an answer of success turns down all the same. */
  rejectedIn(answer: string): number;
}

const SEVERITY_INFO = 9;
/** What people filter by. The body has the whole entry. */
const ATTRIBUTES = ["caller", "user", "method", "server", "name", "decision", "outcome"];

/** Leaves out what a crash has damaged. */
export function outgoing(lines: readonly TailLine[]): OutgoingEntry[] {
  return lines.flatMap(({ text, end }) => {
    const parsed = parseLine(text);
    return parsed ? { text, end, time: parsed.time, fields: parsed.fields } : [];
  });
}

export function collectorFormat(name: CollectorConfig["format"], env: NodeJS.ProcessEnv): CollectorFormat {
  return name === "otlp" ? otlpLogs(env) : JSON_LINES;
}

const JSON_LINES: CollectorFormat = {
  contentType: "application/x-ndjson",
  encode: (entries) =>
    entries.map((entry) => `${entry.text.trimEnd().slice(0, -1)},"id":"${idOf(entry)}"}\n`).join(""),
  rejectedIn: () => 0,
};

/** An `ExportLogsServiceRequest` in OTLP's JSON encoding. */
function otlpLogs(env: NodeJS.ProcessEnv): CollectorFormat {
  const identity = Object.entries({ "host.name": hostname(), ...resourceAttributes(env) });
  const resource = { attributes: identity.map(([key, value]) => attribute(key, value)) };
  const scope = { name: `${SERVICE_NAME}/audit`, version: VERSION };
  return {
    contentType: "application/json",
    encode: (entries) =>
      JSON.stringify({
        resourceLogs: [{ resource, scopeLogs: [{ scope, logRecords: entries.map(logRecord) }] }],
      }),
    rejectedIn(answer) {
      try {
        return Math.max(0, Math.floor(Number(JSON.parse(answer).partialSuccess.rejectedLogRecords))) || 0;
      } catch {
        return 0;
      }
    },
  };
}

function logRecord(entry: OutgoingEntry): object {
  const { time, text, fields } = entry;
  const attributes = [attribute("log.record.uid", idOf(entry))];
  for (const key of ATTRIBUTES) {
    const value = fields[key];
    if (typeof value === "string") attributes.push(attribute(`manifold.${key}`, value));
  }
  const nanoseconds = `${time}000000`;
  return {
    timeUnixNano: nanoseconds,
    observedTimeUnixNano: nanoseconds,
    severityNumber: SEVERITY_INFO,
    severityText: "INFO",
    eventName: "manifold.audit",
    body: { stringValue: text },
    attributes,
    traceId: typeof fields.traceId === "string" && TRACE_ID.test(fields.traceId) ? fields.traceId : undefined,
  };
}

function attribute(key: string, value: string): object {
  // Protobuf's strings are UTF-8, which has no half of a surrogate pair.
  return { key, value: { stringValue: value.replace(/\p{Surrogate}/gu, "\ufffd") } };
}

/** The same each time that an entry is sent, so that a collector can drop repeats. */
function idOf({ text, end }: TailLine): string {
  return fingerprint(`${end.file} ${end.offset} ${text}`, 32);
}
