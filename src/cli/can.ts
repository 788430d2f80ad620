import { type Command, Option } from "commander";
import { isExcluded } from "../catalog/server-list.js";
import type { Config } from "../config/config.js";
import { loadConfig } from "../config/load.js";
import { standInsIn } from "../config/reader/stand-ins.js";
import { simulatedCaller } from "../gateway/admin/view-as.js";
import { factsOf } from "../guards/conditions/condition.js";
import { evaluate } from "../guards/conditions/evaluate.js";
import type { Guard } from "../guards/config.js";
import { GuardSet } from "../guards/guard-set.js";
import { denialsIn } from "../guards/judge-call.js";
import { Json } from "../json/json.js";
import { Policy } from "../policy/policy.js";
import { ANONYMOUS, type Caller } from "../protocol/caller.js";
import { splitPattern } from "../util/pattern.js";
import {
  type CommandResult,
  type CommonOptions,
  CONFIG_OPTION,
  EXIT_FAILED,
  JSON_OPTION,
  present,
} from "./output.js";

/** What a call that is not denied must still get past, the greatest hurdle first. */
const HURDLES = ["approve", "confirm", "webhook"] as const;

interface CanOptions extends CommonOptions {
  readonly args: string;
  readonly expect?: string;
  readonly view?: string;
  readonly readOnly?: boolean;
}

interface Ruling {
  readonly verdict: "allow" | "deny" | (typeof HURDLES)[number];
  readonly why: string;
  /** The place of the rule or guard that decides, if one does. */
  readonly at?: string | undefined;
  readonly guard?: string;
  /** Every guard that applies, dry runs included. */
  readonly guards?: readonly Guard[];
}

export function addCanCommand(program: Command): void {
  program
    .command("can")
    .argument("<who>", "the caller, such as key:ci or user:ann@example.com,group:eng; or anonymous")
    .argument("<server/tool>", "a server's namespace, and its own name for a tool or its URI for a resource")
    .option("--args <json>", "the call's arguments", "{}")
    .addOption(
      new Option("--expect <verdict>", "fail unless this is the answer").choices([
        "allow",
        "deny",
        ...HURDLES,
        "redact",
      ]),
    )
    .option("--view <name>", "the view that the caller uses")
    .option("--read-only", "take the tool to say that it only reads")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION)
    .action((who: string, what: string, options: CanOptions) =>
      present(options, () => can(who, what, options)),
    );
}

async function can(who: string, what: string, options: CanOptions): Promise<CommandResult> {
  const { config } = loadConfig(options.config, { env: process.env, noSecrets: true });
  const { guards: applying = [], ...ruling } = await rule(config, callerNamed(who, config), what, options);
  const guards = applying.map(({ name, action, at, dryRun }) => ({ name, action, at, dryRun }));
  const { verdict, why, at } = ruling;
  const redacts = verdict !== "deny" && guards.some(({ action, dryRun }) => action === "redact" && !dryRun);
  const { expect = verdict } = options;
  const isExpected = expect === verdict || (expect === "redact" && redacts);
  return {
    data: { ...ruling, guards },
    lines: [
      `${verdict}: ${why}${at ? ` (${at})` : ""}`,
      ...guards
        .filter(({ name }) => name !== ruling.guard)
        .map(
          (each) => `  also ${each.name}: ${each.action}${each.dryRun ? ", as a dry run" : ""} (${each.at})`,
        ),
      ...(isExpected ? [] : [`expected ${expect}`]),
    ],
    exitCode: isExpected ? 0 : EXIT_FAILED,
  };
}

function callerNamed(who: string, config: Config): Caller {
  if (typeof config.auth !== "object") return ANONYMOUS;
  const parts = who.split(",").map((part) => part.trim());
  if (!parts.every((part) => /^(key|user|group|scope):./.test(part)))
    throw new Error(
      `"${who}" names no caller. Write key:, user:, group: or scope: and a name, with commas between`,
    );
  return simulatedCaller(parts, config);
}

async function rule(config: Config, caller: Caller, what: string, options: CanOptions): Promise<Ruling> {
  const { server, name } = splitPattern(what);
  const entry = config.servers.find((each) => each.name === server);
  if (!entry || name === "") {
    const servers = config.servers.map((each) => each.name).join(", ");
    throw new Error(`"${what}" is not SERVER/TOOL. The servers are: ${servers}`);
  }
  if (options.view !== undefined && !config.views.some((view) => view.name === options.view))
    throw new Error(`No view is named "${options.view}"`);
  const isUri = name.includes(":");
  const args = isUri ? Json.of({ uri: name }) : parseArguments(options.args, config.limits.maxDepth);
  const guards = new GuardSet(config.guards, [server]).matching(caller, server, name, isUri);
  const conditions = config.guards.map(({ on, who, when }) => [on, who, when]);
  const unset = standInsIn(JSON.stringify([conditions, config.access, config.views]));
  if (unset.length > 0) throw new Error(`The answer may depend on what is not set: ${unset.join(", ")}`);

  if (!isUri && isExcluded(entry, name))
    return { verdict: "deny", why: `the server's "includeTools" or "excludeTools" leaves it out` };
  const isReadOnly =
    entry.readOnlyTools.includes(name) || (entry.trustAnnotations && options.readOnly === true);
  const scope = new Policy(config).scopeFor(caller, options.view);
  const {
    allowed,
    rule: at,
    isReadOnlyRule,
  } = scope.explain(server, isUri ? "resource" : "tool", name, isReadOnly);
  if (isReadOnlyRule) return { verdict: "deny", why: "the rule allows only read-only tools", at };
  if (!allowed) return { verdict: "deny", why: at ? "a rule or view denies it" : "no rule allows it", at };

  const evaluation = await evaluate(guards, factsOf(caller, server, name), args);
  const applying = guards.filter((_, index) => evaluation.answers[index] !== false);
  const by = (guard: Guard, verdict: Ruling["verdict"], why: string): Ruling => ({
    verdict,
    why: `the guard ${guard.name} ${why}`,
    at: guard.at,
    guard: guard.name,
    guards: applying,
  });
  const denial = denialsIn(guards, evaluation).find(({ guard }) => !guard.dryRun);
  if (denial) return by(denial.guard, "deny", `refuses it: ${denial.why}`);
  for (const hurdle of HURDLES) {
    const guard = applying.find(({ action, dryRun }) => action === hurdle && !dryRun);
    if (guard) return by(guard, hurdle, hurdle === "webhook" ? "asks its webhook" : "asks a person");
  }
  return {
    verdict: "allow",
    why: at ? "a rule allows it" : "there are no access rules",
    at,
    guards: applying,
  };
}

function parseArguments(text: string, maxDepth: number): Json {
  try {
    const args = Json.parse(Buffer.from(text), maxDepth);
    if (args.isObject) return args;
    throw new Error("it is another value");
  } catch (error) {
    throw new Error(`--args must be a JSON object: ${(error as Error).message}`, { cause: error });
  }
}
