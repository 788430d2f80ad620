import type { Node } from "jsonc-parser";
import { z } from "zod";
import { duration, scalar, text, texts } from "../config/reader/fields.js";
import { Section, type SectionOf } from "../config/reader/section.js";
import { checkSecureUrl } from "../config/reader/web-url.js";
import { networkSchema, readNetwork, type HttpEndpoint, type NetworkSettings } from "../net/config.js";
import { checkPatterns } from "../policy/check-patterns.js";
import { checkWho, type Who } from "../policy/check-who.js";
import { refuseEmpty, type KnownNames } from "../policy/config.js";
import { readHeaders } from "../upstream/kinds/http/headers.js";
import type { Pattern } from "../util/pattern.js";
import { findMistake } from "./conditions/mistakes.js";
import { whyNotPattern } from "./regex.js";

const guardSchema = z.object({
  on: texts.describe('It lists patterns of what is judged, such as ["db/execute_sql"], or ["*"] for all.'),
  action: z
    .enum(["deny", "confirm", "approve", "redact", "webhook"])
    .describe("It is one of deny, confirm, approve, redact and webhook."),
  who: texts.default(["*"]).describe("The callers whom it applies to."),
  when: text.optional().describe("A CEL condition over args, caller, server and tool. Absent: always."),
  name: text.max(100).optional().describe("What the audit trail and the metrics call it."),
  message: text.optional().describe("What the model, or the person who is asked, is told."),
  dryRun: z.boolean().default(false).describe("Only record what it would have done."),
  by: texts.optional().describe('It lists who may approve, such as ["group:leads"].'),
  slack: text.optional().describe("A Slack incoming webhook that is told of each call that waits."),
  teams: text.optional().describe("A Teams Workflows webhook that is told of each call that waits."),
  find: z
    .array(z.enum(["secrets", "cards", "emails"]))
    .default([])
    .describe("The kinds of text to redact."),
  patterns: texts.default([]).describe("Regular expressions (RE2) for more text to redact."),
  url: text.optional().describe("It is where the webhook is posted."),
  phases: z
    .array(z.enum(["call", "result"]))
    .default(["call", "result"])
    .describe("What the webhook is shown."),
  headers: z.record(z.string(), scalar).optional().describe("Headers sent to the webhook."),
  timeoutMs: duration(10_000, "How long the webhook may take to answer."),
  ...networkSchema.shape,
});

export const GUARD_KEYS = {
  guards: z.array(guardSchema).optional().describe("What judges each call's arguments and its result."),
};

const GUARD = { where: "in a guard", shape: guardSchema.shape };

type GuardSection = SectionOf<typeof GUARD>;
type GuardEntry = z.output<typeof guardSchema>;
type GuardAction = GuardEntry["action"];

/** The keys that only some actions take. */
const KEYS_BY_ACTION: Readonly<Record<GuardAction, readonly (keyof GuardEntry)[]>> = {
  deny: ["message"],
  confirm: ["message"],
  approve: ["message", "by", "slack", "teams", "proxy", "ca"],
  redact: ["find", "patterns"],
  webhook: ["message", "url", "phases", "headers", "timeoutMs", "proxy", "ca"],
};

interface GuardBase {
  /** Its `name`, or else its position, as in `guards[0]`. */
  readonly name: string;
  /** `file:line:column`. */
  readonly at: string;
  readonly on: readonly Pattern[];
  readonly who: readonly Who[];
  readonly when: string | undefined;
  readonly message: string | undefined;
  readonly dryRun: boolean;
}

interface ChatChannel extends NetworkSettings {
  readonly format: "slack" | "teams";
  readonly url: string;
}

type ActionSettings =
  | { readonly action: "deny" }
  | { readonly action: "confirm" }
  | { readonly action: "approve"; readonly by: readonly Who[]; readonly channels: readonly ChatChannel[] }
  | ({ readonly action: "redact" } & Readonly<Pick<GuardEntry, "find" | "patterns">>)
  | ({ readonly action: "webhook"; readonly endpoint: HttpEndpoint } & Readonly<
      Pick<GuardEntry, "phases" | "timeoutMs">
    >);

/** One entry of `guards`. `Guard<"approve">` is one with that action. */
export type Guard<Action extends GuardAction = GuardAction> = GuardBase &
  Extract<ActionSettings, { action: Action }>;

export function readGuards(top: Section<typeof GUARD_KEYS>, known: KnownNames): Guard[] {
  const names = new Set<string>();
  return top.items("guards").flatMap((node, index) => {
    const section = Section.open(node, GUARD, top.context);
    if (!section) return [];
    const name = section.find("name") ?? `guards[${index}]`;
    if (names.has(name)) known.report.error(section.at("name"), "another guard has this name", "rename one");
    names.add(name);
    const base = readBase(section, name, node, known);
    const settings = readAction(section, known);
    return settings ? { ...base, ...settings } : [];
  });
}

function readBase(section: GuardSection, name: string, node: Node, known: KnownNames): GuardBase {
  const { report } = known;
  refuseEmpty(section.at("on"), "on", report);
  refuseEmpty(section.at("who"), "who", report);
  const when = section.find("when");
  const mistake = when && findMistake(when);
  if (mistake) {
    // Escapes and variables make the written text differ from the expression, so only plain text is pointed into.
    const { offset, length } = section.at("when");
    const isPlain = section.context.text.slice(offset + 1, offset + length - 1) === when;
    const problem = `"when" has a mistake at character ${mistake.offset + 1}: ${mistake.problem}`;
    report.error({ offset: isPlain ? offset + 1 + mistake.offset : offset }, problem, mistake.fix);
  }
  return {
    name,
    at: report.locate(node),
    on: checkPatterns(section.require("on") ?? [], section.at("on"), { ...known, protects: true }),
    who: checkWho(section.get("who"), section.at("who"), { ...known, protects: true }),
    when,
    message: section.find("message"),
    dryRun: section.get("dryRun"),
  };
}

function readAction(section: GuardSection, known: KnownNames): ActionSettings | undefined {
  const action = section.require("action");
  if (action === undefined) return undefined;
  for (const key of new Set(Object.values(KEYS_BY_ACTION).flat())) {
    if (section.has(key) && !KEYS_BY_ACTION[action].includes(key))
      known.report.error(section.at(key), `"${key}" means nothing to a "${action}" guard`, "remove it");
  }
  switch (action) {
    case "deny":
    case "confirm":
      return { action };
    case "approve":
      refuseEmpty(section.at("by"), "by", known.report);
      return {
        action,
        by: checkWho(section.require("by") ?? [], section.at("by"), { ...known, protects: false }),
        channels: readChannels(section),
      };
    case "redact":
      return readRedact(section);
    case "webhook":
      return readWebhook(section);
  }
}

function readChannels(section: GuardSection): ChatChannel[] {
  const { report, secrets } = section.context;
  const network = readNetwork(section);
  return (["slack", "teams"] as const).flatMap((format) => {
    const url = checkSecureUrl(section.find(format), format, section.at(format), report);
    if (url === undefined) return [];
    secrets.addUrl(url);
    return { format, url, ...network };
  });
}

function readRedact(section: GuardSection): ActionSettings {
  const { report } = section.context;
  const patterns = section.get("patterns");
  patterns.forEach((pattern, index) => {
    const problem = whyNotPattern(pattern);
    const fix = "write RE2 syntax, which has no lookaround or backreferences";
    if (problem) report.error(section.at("patterns", index), problem, fix);
  });
  const isEmpty = (key: "find" | "patterns"): boolean =>
    !section.has(key) || section.at(key).children?.length === 0;
  if (isEmpty("find") && isEmpty("patterns")) {
    const fix = 'add "find": ["secrets", "cards", "emails"], or "patterns"';
    report.error(section.at("find"), "this guard does not say what to redact", fix);
  }
  return { action: "redact", find: section.get("find"), patterns };
}

function readWebhook(section: GuardSection): ActionSettings | undefined {
  const { report, secrets } = section.context;
  const url = checkSecureUrl(section.require("url"), "url", section.at("url"), report);
  const phases = section.get("phases");
  if (phases.length === 0)
    report.error(section.at("phases"), '"phases" is empty', 'list "call", "result" or both');
  const headers = Object.fromEntries(readHeaders(section));
  if (url === undefined) return undefined;
  secrets.addUrl(url);
  const endpoint = { url, headers, ...readNetwork(section) };
  return { action: "webhook", endpoint, phases, timeoutMs: section.get("timeoutMs") };
}
