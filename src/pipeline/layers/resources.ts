import type { Catalog } from "../../catalog/catalog.js";
import { fillTemplate } from "../../policy/fill-template.js";
import type { Handler, Layer, RoutedCall } from "../../protocol/call.js";
import type { Json } from "../../json/json.js";
import { onlyItems } from "../only-items.js";
import { complete, type Outcome } from "../../protocol/outcome.js";

/** Reads go through the cache. What they and completions say of other resources is held to the rules too. */
export function resources(catalog: Catalog): Layer<RoutedCall> {
  async function read(call: RoutedCall, next: Handler<RoutedCall>): Promise<Outcome> {
    const { server, name } = call.target;
    const outcome = await catalog.serverCatalog(server)!.reads.read(call, next);
    if (outcome.kind !== "complete") return outcome;
    const scope = catalog.scopeOf(call.host);
    const isAllowed = (content: Json): boolean => scope.allowsUri(server, content.get("uri")?.string ?? name);
    const result =
      scope.reach(server) === "all"
        ? outcome.result
        : await onlyItems(server, outcome.result, "contents", isAllowed);
    if ("kind" in result) return result;
    return complete(catalog.alwaysPrivate ? result.with({ cacheScope: "private" }) : result);
  }

  async function suggest(call: RoutedCall, next: Handler<RoutedCall>): Promise<Outcome> {
    const { params, target, host } = call;
    const scope = catalog.scopeOf(host);
    const isOfTemplate = params.get("ref")?.get("type")?.string === "ref/resource";
    if (!isOfTemplate || scope.reach(target.server) === "all") return next(call);
    // Written anew, so that the upstream completes the argument that is judged here.
    const argument = params.get("argument");
    const unambiguous = params.with({ argument: argument?.with({ name: argument.get("name") }) });
    const outcome = await next({ ...call, params: unambiguous });
    if (outcome.kind !== "complete") return outcome;
    const isAllowed = (value: Json): boolean => {
      const uri = filledIn(target.name, params, value.string ?? "");
      return uri.includes("{")
        ? scope.allowsTemplate(target.server, uri)
        : scope.allowsUri(target.server, uri);
    };
    // The counts would speak of what is left out.
    const given = outcome.result.get("completion");
    const completion = given && (await onlyItems(target.server, given, "values", isAllowed));
    if (completion && "kind" in completion) return completion;
    return complete(
      outcome.result.with({ completion: completion?.with({ total: undefined, hasMore: undefined }) }),
    );
  }

  return (call, next) => {
    if (call.method === "resources/read") return read(call, next);
    return call.method === "completion/complete" ? suggest(call, next) : next(call);
  };
}

/** The template, with the suggested value and the host's earlier choices in their places. */
function filledIn(template: string, params: Json, suggestion: string): string {
  const argument = params.get("argument")?.get("name")?.string;
  const earlier = params.get("context")?.get("arguments");
  return fillTemplate(template, (name) => (name === argument ? suggestion : earlier?.get(name)?.string));
}
