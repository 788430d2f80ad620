import type { Catalog } from "../../catalog/catalog.js";
import { checkDefinition } from "../../catalog/check-definition.js";
import { hintMembers, hintsOf } from "../../catalog/hints.js";
import { quote } from "../../catalog/quote.js";
import type { ServerCatalog } from "../../catalog/server-catalog.js";
import { allowsChild, allowsSkill, childrenOf, skillSettingsIn, urisOfSkill } from "../../catalog/skills.js";
import { Json } from "../../json/json.js";
import type { Handler, Layer, RoutedCall } from "../../protocol/call.js";
import { GET_SKILL, READ_DIRECTORY, SKILLS } from "../../protocol/mcp.js";
import { cancelled, complete, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import { onlyItems } from "../only-items.js";

/** Holds a skill's entry and a directory's children to the rules. A server is asked only what it has declared. */
export function skills(catalog: Catalog): Layer<RoutedCall> {
  async function getSkill(call: RoutedCall, next: Handler<RoutedCall>): Promise<Outcome> {
    const { host, target } = call;
    const serverCatalog = catalog.serverCatalog(target.server)!;
    if (await lacks(call, serverCatalog, (settings) => settings)) return notServed(call.method, target.name);
    const outcome = await next(call);
    if (outcome.kind !== "complete") return outcome;
    const skill = checkDefinition(SKILLS, outcome.result.get("skill") ?? Json.EMPTY);
    if (typeof skill === "string")
      return failure("broken_reply", `it gave a skill that is malformed: ${skill}`, { sent: true });
    if (!allowsSkill(catalog.scopeOf(host), target.server, skill))
      return { ...notServed(call.method, target.name), denied: target };
    // This is how a host recovers from a digest that did not match, so its next reads must be as new.
    for (const uri of urisOfSkill(skill)) serverCatalog.reads.invalidate(uri);
    const { source } = serverCatalog;
    const { ttlMs, isPrivate } = hintsOf(outcome.result, source.config);
    const isOwn = catalog.alwaysPrivate || source.ownerFor(host) !== undefined;
    return complete(outcome.result.with(hintMembers({ ttlMs, isPrivate: isPrivate || isOwn })));
  }

  async function readDirectory(call: RoutedCall, next: Handler<RoutedCall>): Promise<Outcome> {
    const { host, target } = call;
    const serverCatalog = catalog.serverCatalog(target.server)!;
    const isFromList = await lacks(
      call,
      serverCatalog,
      (settings) => settings?.get("directoryRead")?.boolean,
    );
    const outcome = await (isFromList ? directoryFromList(call, serverCatalog) : next(call));
    if (outcome.kind !== "complete") return outcome;
    const scope = catalog.scopeOf(host);
    const result = await onlyItems(target.server, outcome.result, "resources", (child) =>
      allowsChild(scope, target.server, child),
    );
    if ("kind" in result) return result;
    return complete(catalog.alwaysPrivate ? result.update("cacheScope", () => Json.of("private")) : result);
  }

  return (call, next) => {
    if (call.method === GET_SKILL) return getSkill(call, next);
    return call.method === READ_DIRECTORY ? readDirectory(call, next) : next(call);
  };
}

/** The extension has one code for these, in both eras. */
export function notServed(method: string, uri: string): Failure {
  return failure(
    "invalid_params",
    `${method === GET_SKILL ? "Skill" : "Directory"} not found: ${quote(uri)}`,
  );
}

/** A server that cannot be heard from is tried, so that the call fails for the true reason. */
async function lacks(
  { host, cancellation }: RoutedCall,
  { description }: ServerCatalog,
  find: (settings: Json | undefined) => unknown,
): Promise<boolean> {
  const known = (await cancellation.race(Promise.resolve(description.getFresh(host))))?.value;
  return known !== undefined && !find(skillSettingsIn(known));
}

/** The merged catalog offers directory reads for every skill, also of a server that does not. */
async function directoryFromList(call: RoutedCall, serverCatalog: ServerCatalog): Promise<Outcome> {
  const listed = await call.cancellation.race(
    Promise.resolve(serverCatalog.list(SKILLS).getFresh(call.host)),
  );
  if (!listed?.value) return listed?.problem ?? cancelled(false);
  const resources = childrenOf(call.target.name, listed.value.entries);
  if (resources.length === 0) return notServed(call.method, call.target.name);
  return complete(Json.of({ resources: Json.array(resources) }));
}
