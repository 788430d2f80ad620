import type { Catalog } from "../catalog/catalog.js";
import type { ServerCatalog } from "../catalog/server-catalog.js";
import { isExcluded } from "../catalog/server-list.js";
import type { Json } from "../json/json.js";
import type { Decision } from "../policy/scope.js";
import type { Call, Host } from "../protocol/call.js";
import { isNarrowed } from "../protocol/caller.js";
import { errorCode } from "../protocol/jsonrpc.js";
import { PROMPTS, readsUri, TOOLS } from "../protocol/mcp.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import { RUN_SCRIPT } from "../scripts/run-script-tool.js";
import type { FailureCause, RecentCall } from "../telemetry/call-record.js";
import type { CallExplainer } from "../telemetry/recent-calls.js";
import { redactedStart } from "../telemetry/scrub.js";
import { detached } from "../util/text.js";
import { isCallOf } from "./own-tools.js";

const MAX_ERROR_LENGTH = 500;
const MAX_CONTENT_ITEMS = 8;

type Decider = Pick<FailureCause, "decidedBy" | "guard" | "at">;

/** Says why a call failed, for admins. It sees the outcome as the caller did, after the guards. */
export class CatalogExplainer implements CallExplainer {
  constructor(
    private readonly catalog: Catalog,
    readonly showsPersonalText: boolean,
    private readonly redact: (text: string) => string,
  ) {}

  exposedName(method: string, server: string | undefined, name: string | undefined): string | undefined {
    const config = this.catalog.serverCatalog(server)?.source.config;
    if (!config || name === undefined) return name;
    const { namespaces } = this.catalog;
    if (method === "tools/call" || method === "prompts/get") return namespaces.exposeName(config, name);
    return readsUri(method) ? namespaces.exposeUri(config, name) : name;
  }

  explain(call: Call, outcome: Outcome): Pick<RecentCall, "exposed" | "cause"> {
    const { host, method, trace } = call;
    const problem = outcome.kind === "failed" ? outcome : undefined;
    const target = trace.target ?? problem?.denied;
    const server = target?.server ?? problem?.server ?? host.endpoint;
    const asked = askedFor(call);
    const exposed = host.endpoint ? this.exposedName(method, server, target?.name ?? asked) : asked;
    // A script's report quotes its calls' arguments, and may quote any result.
    const isReport = !target && !problem && isCallOf(RUN_SCRIPT, call);
    const isPersonal =
      isReport || (this.catalog.serverCatalog(server)?.source.isPersonal && mayQuoteServer(problem));
    const cause: FailureCause = {
      text: isPersonal && !this.showsPersonalText ? undefined : this.#shortened(textOf(outcome)),
      isPersonal: isPersonal || undefined,
      code: outcome.kind === "error" ? errorCode(outcome.error) : undefined,
      status: problem?.status,
      sent: problem?.sent,
      ...(problem && this.#deciderOf(call, problem)),
    };
    return { exposed, cause };
  }

  /** A short text is redacted when it is shown or stored, which most of a flood never are. */
  #shortened(text: string | undefined): string | undefined {
    if (!text) return undefined;
    return detached(
      text.length > MAX_ERROR_LENGTH ? redactedStart(text, MAX_ERROR_LENGTH, this.redact) : text,
    );
  }

  #deciderOf(call: Call, { guard, denied, code }: Failure): Decider | undefined {
    if (guard) return { decidedBy: "guard", guard: guard.name, at: guard.at };
    const serverCatalog = this.catalog.serverCatalog(denied?.server);
    if (serverCatalog) return this.#denierOf(call, serverCatalog, denied!.name);
    return code === "unknown_name" && this.#isFilteredOut(call) ? { decidedBy: "filter" } : undefined;
  }

  #denierOf({ host, method, params }: Call, serverCatalog: ServerCatalog, name: string): Decider | undefined {
    const isPrompt = method === "prompts/get" || params.get("ref")?.get("type")?.string === "ref/prompt";
    const kind = method === "tools/call" ? "tool" : isPrompt ? "prompt" : "resource";
    // A task or an extension's method has no name that a rule could speak of.
    if (kind === "resource" && !readsUri(method) && method !== "completion/complete") return undefined;
    const listed =
      kind === "resource" ? undefined : serverCatalog.list(isPrompt ? PROMPTS : TOOLS).getCached(host);
    const entry = listed?.byName.get(name);
    const decide = (who: Host): Decision =>
      this.catalog.scopeOf(who).explain(serverCatalog.name, kind, name, entry?.isReadOnly ?? false);
    const { allowed, rule, isReadOnlyRule } = decide(host);
    if (allowed)
      return kind === "tool" && entry && serverCatalog.pinFilter?.withholds(entry)
        ? { decidedBy: "pin" }
        : undefined;
    if (rule) return { decidedBy: isReadOnlyRule ? "read_only_rule" : "rule", at: rule };
    const { personalKey: _key, ...person } = host.caller;
    return {
      decidedBy:
        isNarrowed(host.caller) && decide({ ...host, caller: person }).allowed ? "personal_key" : "no_rule",
    };
  }

  #isFilteredOut(call: Call): boolean {
    const { catalog } = this;
    const { host, method } = call;
    const asked = askedFor(call);
    if (method !== "tools/call" || asked === undefined) return false;
    const named = catalog.serverCatalog(host.endpoint ?? catalog.namespaces.serverOfName(asked));
    return (named ? [named] : catalog.unprefixed).some((serverCatalog) =>
      [...(serverCatalog.list(TOOLS).getCached(host)?.hidden ?? [])].some(
        (name) =>
          asked.endsWith(name) &&
          catalog.nameAt(host, serverCatalog, name) === asked &&
          isExcluded(serverCatalog.source.config, name),
      ),
    );
  }
}

function askedFor({ method, params }: Call): string | undefined {
  const holder = method === "completion/complete" ? params.get("ref") : params;
  return (holder?.get("name") ?? holder?.get("uri"))?.string;
}

/** A reason can hold the body of an HTTP error, stderr, or what a webhook made of a result. */
function mayQuoteServer(problem: Failure | undefined): boolean {
  return !problem || (problem.code !== "timeout" && (problem.blame === "upstream" || problem.sent));
}

function textOf(outcome: Outcome): string | undefined {
  if (outcome.kind === "failed") return outcome.reason;
  if (outcome.kind !== "error") return resultText(outcome.result);
  const data = outcome.error.get("data");
  return [outcome.error.get("message")?.string, data?.string ?? data?.toString()].filter(Boolean).join("\n");
}

function resultText(result: Json): string | undefined {
  const items = result.get("content")?.items(MAX_CONTENT_ITEMS) ?? [];
  const texts = items.flatMap((item) => item.get("text")?.string ?? []);
  return texts.join("\n") || result.get("structuredContent")?.toString();
}
