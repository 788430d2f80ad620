import { isDeepStrictEqual } from "node:util";
import { permits, type Catalog } from "../catalog/catalog.js";
import { unknownName, type FoundName, type NameResolver } from "../catalog/name-resolver.js";
import type { UriResolver } from "../catalog/uri-resolver.js";
import type { ServerCatalog } from "../catalog/server-catalog.js";
import { skillFolderOf, withSlash } from "../catalog/skills.js";
import { mapOwnUri, mapResult, PartTooLargeError, type ExposeUri } from "../catalog/uris.js";
import type { Call, Handler, Host, RoutedCall, Target } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import { errorCode } from "../protocol/jsonrpc.js";
import {
  GET_SKILL,
  READ_DIRECTORY,
  readsUri,
  HEADER_MISMATCH,
  isExtensionMethod,
  isTaskMethod,
  PROMPTS,
  TOOLS,
} from "../protocol/mcp.js";
import { mismatchedParam } from "../protocol/mcp-headers.js";
import { cancelled, complete, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { TASKS } from "../protocol/profile.js";
import { relayedProfile } from "../upstream/sharing.js";
import { checkParams, invalid } from "./check-params.js";
import { notServed } from "./layers/skills.js";
import { mayFollowTask, unknownTask, type TaskIds, type TaskTool } from "./task-ids.js";

/** Sends each call to its upstream under that upstream's own names, and maps the names in what comes back. */
export class Router {
  constructor(
    private readonly catalog: Catalog,
    private readonly names: NameResolver,
    private readonly uris: UriResolver,
    private readonly taskIds: TaskIds,
    private readonly next: Handler<RoutedCall>,
  ) {}

  route(call: Call): Promise<Outcome> {
    const refusal = checkParams(call);
    if (refusal) return Promise.resolve(refusal);
    switch (call.method) {
      case "tools/call":
        return this.#callTool(call);
      case "prompts/get":
        return this.#byPrompt(call, call.params, (params) => params);
      case "resources/read":
        return this.#byUri(call, call.params, (params) => params);
      case GET_SKILL:
      case READ_DIRECTORY:
        return this.#byFolder(call);
      case "completion/complete":
        return this.#complete(call);
      default:
        return isTaskMethod(call.method) ? this.#byTask(call) : this.#extension(call);
    }
  }

  async #callTool(call: Call): Promise<Outcome> {
    const { host, params, wrapper } = call;
    const mustOnlyRead = wrapper === "read_only_tool";
    const name = params.get("name")?.string;
    if (name === undefined) return missing("name");
    const lookup = mustOnlyRead
      ? this.names.resolveReadOnly(host, name)
      : this.names.resolve(host, TOOLS, name);
    const found = lookup instanceof Promise ? await settled(call, lookup) : lookup;
    if (found.kind === "failed") return found;
    // No host stands between a model and a wrapped call, to keep it from an app's own tools.
    if (wrapper && found.entry.isAppOnly)
      return unknownName(TOOLS, name, { server: found.serverCatalog.name, name: found.entry.name });
    const mismatch =
      call.mirrorsParams && mismatchedParam(host.headers!, found.entry.tool!.headerParams, params);
    if (mismatch) {
      call.trace.target = { server: found.serverCatalog.name, name: found.entry.name };
      return failure(
        "header_mismatch",
        `Header mismatch: ${mismatch.header} must mirror "${mismatch.path.join(".")}"`,
      );
    }
    const outcome = await this.#sendTool(call, found);
    if (outcome.kind !== "error" || errorCode(outcome.error) !== HEADER_MISMATCH) return outcome;
    // The tool was refused unrun. Its definition may have changed since it was listed.
    const entry = (await found.serverCatalog.list(TOOLS).refreshAfterMiss(host, true)).value?.byName.get(
      found.entry.name,
    );
    const mirrorsOthers =
      entry && !isDeepStrictEqual(entry.tool!.headerParams, found.entry.tool!.headerParams);
    if (!mirrorsOthers || (mustOnlyRead && !entry.isReadOnly)) return outcome;
    const isPermitted = permits(this.catalog.scopeOf(host), found.serverCatalog, TOOLS, entry);
    return isPermitted ? this.#sendTool(call, { ...found, entry }) : outcome;
  }

  #sendTool(call: Call, { serverCatalog, entry }: FoundName): Promise<Outcome> {
    const target = {
      server: serverCatalog.name,
      name: entry.name,
      tool: entry.tool,
      isReadOnly: entry.isReadOnly,
      definition: entry.definition,
    };
    return this.#send(call, serverCatalog, target, call.params.with({ name: entry.name }), undefined, entry);
  }

  #complete(call: Call): Promise<Outcome> {
    const ref = call.params.get("ref");
    const type = ref?.get("type")?.string;
    const toParams = (changed: Json): Json => call.params.with({ ref: changed.with({ type }) });
    if (ref && type === "ref/prompt") return this.#byPrompt(call, ref, toParams);
    if (ref && type === "ref/resource") return this.#byUri(call, ref, toParams);
    return Promise.resolve(invalid("ref", "a ref/prompt or a ref/resource"));
  }

  /** `named` has the name, and `toParams` makes the request's parameters from a changed named. */
  async #byPrompt(call: Call, named: Json, toParams: (named: Json) => Json): Promise<Outcome> {
    const name = named.get("name")?.string;
    if (name === undefined) return missing("name");
    const found = await settled(call, this.names.resolve(call.host, PROMPTS, name));
    if (found.kind === "failed") return found;
    const { serverCatalog, entry } = found;
    const target = { server: serverCatalog.name, name: entry.name };
    return this.#send(call, serverCatalog, target, toParams(named.with({ name: entry.name })));
  }

  async #byUri(call: Call, named: Json, toParams: (named: Json) => Json): Promise<Outcome> {
    const asked = named.get("uri")?.string;
    if (asked === undefined) return missing("uri");
    const found = await settled(call, this.uris.resolve(call.host, asked, call.method !== "resources/read"));
    if (found.kind === "failed") return found;
    const { serverCatalog, uri } = found;
    const expose = this.uris.exposer(call.host, serverCatalog);
    // However the host spelt the URI, it gets that spelling back.
    const asAsked: ExposeUri | undefined =
      expose && ((each, link) => (each === uri ? asked : expose(each, link)));
    return this.#send(
      call,
      serverCatalog,
      { server: serverCatalog.name, name: uri },
      toParams(named.with({ uri })),
      asAsked,
    );
  }

  /** For a skill or a directory, whose answer names the files in that folder. */
  async #byFolder(call: Call): Promise<Outcome> {
    const { host, method, params } = call;
    const asked = params.get("uri")?.string;
    if (asked === undefined) return missing("uri");
    const judged = method === READ_DIRECTORY ? withSlash(asked) : asked;
    const found = await settled(call, this.uris.resolve(host, judged));
    if (found.kind === "failed")
      return found.code === "unknown_resource"
        ? { ...notServed(method, asked), denied: found.denied }
        : found;
    const { serverCatalog } = found;
    const uri = judged === asked ? found.uri : found.uri.slice(0, -1);
    const folderOf = (each: string): string => skillFolderOf(each) ?? withSlash(each);
    const expose = this.uris.exposerWithin(host, serverCatalog, folderOf(uri), folderOf(asked));
    return this.#send(
      call,
      serverCatalog,
      { server: serverCatalog.name, name: uri },
      params.with({ uri }),
      expose,
    );
  }

  async #byTask(call: Call): Promise<Outcome> {
    const sealed = call.params.get("taskId");
    const address = this.taskIds.open(call.host, sealed?.string);
    if (address.kind === "failed") return address;
    const { server, taskId, tool } = address;
    const serverCatalog = this.catalog.serverCatalog(server);
    if (!serverCatalog) return unknownTask();
    if (!mayFollowTask(this.catalog, call.host, server, tool))
      return { ...unknownTask(), denied: { server, name: taskId } };
    // A task's questions are not vetted, since a host may declare less when it polls than when it called.
    if (!serverCatalog.source.config.roots && givesRoots(call.params))
      return failure("invalid_params", 'This server is not given roots, unless its config has "roots": true');
    const outcome = await this.#send(
      call,
      serverCatalog,
      { server, name: taskId, taskTool: tool?.name },
      call.params.with({ taskId }),
    );
    return outcome.kind === "complete" ? complete(outcome.result.update("taskId", () => sealed)) : outcome;
  }

  /** What such a method does is unknown, so it goes only to a server of which nothing is withheld. */
  #extension(call: Call): Promise<Outcome> {
    const { host, method, params } = call;
    const serverCatalog = this.catalog.serverCatalog(host.endpoint);
    const refuse = (denied?: Target): Promise<Failure> =>
      Promise.resolve(failure("unknown_method", `Method not found: ${method.slice(0, 200)}`, { denied }));
    if (!serverCatalog || !isExtensionMethod(method)) return refuse();
    const { includeTools, excludeTools } = serverCatalog.source.config;
    const isWhole =
      includeTools === undefined && excludeTools.length === 0 && isAllApproved(serverCatalog, host);
    const target = { server: serverCatalog.name, name: method };
    return isWhole && this.catalog.scopeOf(host).reach(serverCatalog.name) === "all"
      ? this.#send(call, serverCatalog, target, params)
      : refuse(target);
  }

  async #send(
    call: Call,
    serverCatalog: ServerCatalog,
    target: Target,
    params: Json,
    expose = this.uris.exposer(call.host, serverCatalog),
    tool?: TaskTool,
  ): Promise<Outcome> {
    call.trace.target = target;
    const profile = relayedProfile(serverCatalog.source.config, call.host.profile);
    const host =
      profile === call.host.profile
        ? call.host
        : { ...call.host, profile, declaredProfile: call.host.profile };
    const outcome = await this.next({ ...call, host, params, target });
    switch (outcome.kind) {
      case "complete":
        try {
          const mapped = expose ? mapResult(call.method, outcome.result, expose) : outcome.result;
          const result = mapped instanceof Promise ? await mapped : mapped;
          return result === outcome.result ? outcome : complete(result);
        } catch (error) {
          if (!(error instanceof PartTooLargeError)) throw error;
          return failure("too_large", error.message, { sent: true, server: serverCatalog.name });
        }
      case "error":
        if (!expose || !readsUri(call.method)) return outcome;
        return { ...outcome, error: outcome.error.update("data", (data) => mapOwnUri(data, expose)) };
      case "task": {
        const taskId = outcome.result.get("taskId")?.string;
        if (taskId === undefined || !(profile & TASKS)) {
          return failure("broken_reply", "it started a task that the host cannot follow", {
            sent: true,
            server: serverCatalog.name,
          });
        }
        return {
          kind: "task",
          result: outcome.result.with({ taskId: this.taskIds.seal(host, serverCatalog.name, taskId, tool) }),
        };
      }
      case "failed":
        return outcome.server || outcome.blame === "downstream"
          ? outcome
          : { ...outcome, server: serverCatalog.name };
      case "input_required":
        return outcome;
    }
  }
}

function isAllApproved(serverCatalog: ServerCatalog, host: Host): boolean {
  const { pinFilter } = serverCatalog;
  if (!pinFilter) return true;
  const tools = serverCatalog.list(TOOLS).getCached(host);
  return tools !== undefined && !tools.entries.some((entry) => pinFilter.withholds(entry));
}

async function settled<T>(call: Call, lookup: T | Promise<T | Failure>): Promise<T | Failure> {
  return lookup instanceof Promise ? ((await call.cancellation.race(lookup)) ?? cancelled(false)) : lookup;
}

function missing(parameter: string): Failure {
  return invalid(parameter, "a string");
}

function givesRoots(params: Json): boolean {
  return (
    params.get("inputResponses")?.findKey((_key, answer) => answer.get("roots") !== undefined) !== undefined
  );
}
