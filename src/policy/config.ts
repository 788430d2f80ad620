import type { Node } from "jsonc-parser";
import { z } from "zod";
import { texts, type Loaded } from "../config/reader/fields.js";
import { LONGEST_TIMER_MS } from "../util/clock.js";
import { checkPatterns, type IncludedNames } from "./check-patterns.js";
import { propertiesOf } from "../config/reader/document.js";
import { covers, Glob, splitPattern } from "../util/pattern.js";
import type { Report } from "../config/reader/report.js";
import { Section, type SectionOf } from "../config/reader/section.js";
import { namespaceOf } from "../config/reader/slug.js";
import { readResults, RESULT_KEYS } from "../results/config.js";
import { type Callers, checkWho, type Who } from "./check-who.js";

const ruleSchema = z.object({
  who: texts.describe('It lists the callers, such as ["group:eng"], or ["*"] for all.'),
  allow: texts.default([]).describe("Patterns of what they may use."),
  deny: texts.default([]).describe("Patterns of what they may not, whatever any rule allows."),
  readOnly: z.boolean().default(false).describe("Narrow what this rule allows to what only reads."),
});

const viewSchema = z.object({
  include: texts.default(["*"]).describe("Patterns of what the view holds."),
  exclude: texts.default([]).describe("Patterns of what it leaves out."),
  scripts: z.boolean().default(false).describe("List run_script, with which a model chains calls."),
  ...RESULT_KEYS,
  search: z
    .boolean()
    .default(false)
    .describe("List tools to search and call with, in place of all the tools."),
  always: texts.default([]).describe("Patterns of the tools that a search view lists as well."),
  learn: z
    .boolean()
    .default(false)
    .describe("Have a search view learn from the tools that callers run after a search."),
});

const rateLimitSchema = z.object({
  who: texts.default(["*"]).describe("The callers, each of whom is counted apart."),
  on: texts.default(["*"]).describe("Patterns of what is counted."),
  calls: z.int().min(1).describe("It is the number of calls allowed in one window."),
  perMs: z.int().min(1).max(LONGEST_TIMER_MS).describe("It is the window's length in milliseconds."),
});

export const POLICY_KEYS = {
  access: z.array(ruleSchema).optional().describe("Who may use what. Absent: everyone, everything."),
  views: z.record(z.string(), viewSchema).optional().describe("Parts of the catalog, served at /mcp/<name>."),
  rateLimits: z.array(rateLimitSchema).optional().describe("How often each caller may call."),
};

export const RULE = { where: 'in a rule of "access"', shape: ruleSchema.shape };
const VIEW = { where: "in a view", shape: viewSchema.shape };
const RATE_LIMIT = { where: "in a rate limit", shape: rateLimitSchema.shape };

interface Located {
  /** `file:line:column`, for saying which rule decided or is at fault. */
  readonly at: string;
}

export interface AccessRule extends Located, Loaded<typeof ruleSchema> {}

export interface RateLimitConfig extends Located, Loaded<typeof rateLimitSchema> {}

interface ViewConfig extends Located, Omit<Loaded<typeof viewSchema>, "search" | "always" | "learn"> {
  readonly name: string;
  /** Present for a search view. */
  readonly search?: Pick<Loaded<typeof viewSchema>, "always" | "learn">;
}

export interface PolicyConfig {
  /** Absent: every admitted caller may use everything. Empty: nobody may use anything. */
  readonly access: readonly AccessRule[] | undefined;
  readonly views: readonly ViewConfig[];
  readonly rateLimits: readonly RateLimitConfig[];
}

/** What rules are checked against, of an enabled server. */
interface RuledServer {
  readonly name: string;
  readonly trustAnnotations: boolean;
  readonly readOnlyTools: readonly string[];
}

type PolicySection = Section<typeof POLICY_KEYS & { mcpServers: z.ZodType }>;

/** What patterns and lists of callers are checked against. */
export interface KnownNames {
  readonly namespaces: ReadonlyMap<string, string>;
  readonly included: IncludedNames | undefined;
  readonly callers: Callers;
  readonly report: Report;
}

export function knownNames(
  top: PolicySection,
  auth: Callers | "none" | undefined,
  included: IncludedNames | undefined,
): KnownNames {
  const servers = top.has("mcpServers") ? propertiesOf(top.at("mcpServers")) : [];
  return {
    namespaces: new Map(servers.map(({ name }) => [name, namespaceOf(name)])),
    included,
    callers: typeof auth === "object" ? auth : { keys: [], oidc: undefined },
    report: top.context.report,
  };
}

export function readPolicy(
  top: PolicySection,
  known: KnownNames,
  enabled: readonly RuledServer[],
): PolicyConfig {
  return {
    access: top.has("access") ? readAccess(top, known, enabled) : undefined,
    views: readViews(top, known),
    rateLimits: top.items("rateLimits").flatMap((node) => readRateLimit(node, top, known) ?? []),
  };
}

function readAccess(top: PolicySection, known: KnownNames, servers: readonly RuledServer[]): AccessRule[] {
  const { report } = known;
  const rules = new Map<AccessRule, Node>();
  for (const node of top.items("access")) {
    const section = Section.open(node, RULE, top.context);
    if (section) rules.set(readRule(section, report.locate(node), known), section.at("readOnly"));
  }
  for (const [rule, at] of rules) {
    if (!rule.readOnly) continue;
    if (admitsNoTool(rule, servers)) {
      const problem = '"readOnly" admits no tool here, as none of this rule\'s servers says which only read';
      report.warn(at, problem, 'give each "readOnlyTools", or "trustAnnotations": true to believe its hints');
    }
    const [, wider] = [...rules].find(([other]) => defeats(other, rule, known.callers)) ?? [];
    if (wider === undefined) continue;
    const problem = `"readOnly" is defeated by the rule on line ${report.lineOf(wider)}, which lets the same callers write`;
    report.warn(at, problem, 'narrow that rule, as allows add up and "readOnly" narrows its own rule only');
  }
  return [...rules.keys()];
}

function readRule(rule: SectionOf<typeof RULE>, at: string, known: KnownNames): AccessRule {
  const allow = checkPatterns(rule.get("allow"), rule.at("allow"), { ...known, protects: false });
  const deny = checkPatterns(rule.get("deny"), rule.at("deny"), { ...known, protects: true });
  const who = checkWho(rule.require("who") ?? [], rule.at("who"), { ...known, protects: deny.length > 0 });
  const readOnly = rule.get("readOnly");
  refuseEmpty(rule.at("who"), "who", known.report);
  if (readOnly && !rule.has("allow")) {
    const problem = `"readOnly" narrows its own rule's "allow", and this rule has none`;
    known.report.error(
      rule.at("readOnly"),
      problem,
      'add "allow", or move "readOnly" to the rule that allows',
    );
  } else if (!rule.has("allow") && !rule.has("deny")) {
    known.report.error(
      rule.at("allow"),
      'this rule has neither "allow" nor "deny"',
      "add one, or remove the rule",
    );
  }
  return { at, who, allow, deny, readOnly };
}

function admitsNoTool({ allow }: AccessRule, servers: readonly RuledServer[]): boolean {
  const globs = allow.map((pattern) => new Glob(splitPattern(pattern).server));
  const named = servers.filter(({ name }) => globs.some((glob) => glob.matches(name)));
  return named.length > 0 && !named.some((each) => each.trustAnnotations || each.readOnlyTools.length > 0);
}

/** A rule for fewer callers or fewer tools is an exception that its author meant. */
function defeats(wider: AccessRule, rule: AccessRule, { keys }: Callers): boolean {
  const includes = (who: Who): boolean => {
    const groups = keys.find(({ name }) => who === `key:${name}`)?.groups ?? [];
    return ["*", who, ...groups.map((group) => `group:${group}`)].some((entry) => wider.who.includes(entry));
  };
  const opens = (pattern: string): boolean =>
    wider.allow.some((allow) => covers(allow, pattern)) && !wider.deny.some((deny) => covers(deny, pattern));
  return !wider.readOnly && rule.who.some(includes) && rule.allow.some(opens);
}

function readViews(top: PolicySection, known: KnownNames): ViewConfig[] {
  const { report, namespaces } = known;
  return top.entries("views").flatMap(({ name, key, value }) => {
    if (!/^[a-z][a-z\d-]*$/.test(name)) {
      const problem = "a view's name must start with a letter, and hold only a-z, digits and hyphens";
      report.error(key, problem, `write "${namespaceOf(name)}"`);
    } else if ([...namespaces.values()].includes(name)) {
      report.error(key, `/mcp/${name} is already the path of a server`, "rename the view");
    }
    const view = Section.open(value, VIEW, top.context);
    if (view === undefined) return [];
    const always = checkPatterns(view.get("always"), view.at("always"), { ...known, protects: false });
    const searches = view.get("search");
    if (always.length > 0 && !searches)
      report.error(view.at("always"), '"always" is for a search view', 'add "search": true, or remove it');
    const learn = view.get("learn");
    if (learn && !searches)
      report.error(view.at("learn"), '"learn" is for a search view', 'add "search": true, or remove it');
    return {
      at: report.locate(key),
      name,
      scripts: view.get("scripts"),
      results: readResults(view),
      include: checkPatterns(view.get("include"), view.at("include"), { ...known, protects: false }),
      exclude: checkPatterns(view.get("exclude"), view.at("exclude"), { ...known, protects: true }),
      search: searches ? { always, learn } : undefined,
    };
  });
}

function readRateLimit(node: Node, top: PolicySection, known: KnownNames): RateLimitConfig | undefined {
  const limit = Section.open(node, RATE_LIMIT, top.context);
  if (limit === undefined) return undefined;
  const who = checkWho(limit.get("who"), limit.at("who"), { ...known, protects: true });
  const on = checkPatterns(limit.get("on"), limit.at("on"), { ...known, protects: true });
  refuseEmpty(limit.at("who"), "who", known.report);
  refuseEmpty(limit.at("on"), "on", known.report);
  const calls = limit.require("calls");
  const perMs = limit.require("perMs");
  if (calls === undefined || perMs === undefined) return undefined;
  return { at: known.report.locate(node), who, on, calls, perMs };
}

export function refuseEmpty(node: Node, key: string, report: Report): void {
  if (node.type !== "array" || node.children?.length !== 0) return;
  report.error(node, `"${key}" is empty, so this would never apply`, 'list some, or write ["*"] for all');
}
