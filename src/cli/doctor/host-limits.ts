import type { Catalog } from "../../catalog/catalog.js";
import type { Config } from "../../config/config.js";
import { Policy } from "../../policy/policy.js";
import { ANONYMOUS } from "../../protocol/caller.js";
import { TOOLS } from "../../protocol/mcp.js";
import type { Finding } from "./report.js";

/** The most that VS Code and OpenAI's API take in one request. */
const MAX_TOOLS = 128;
/** VS Code puts up to 18 characters before a name, and cuts the whole at 64. */
const MAX_NAME_LENGTH = 46;

/** Where the servers that have been listed are, together, more than hosts take. */
export function reviewHostLimits({ serverCatalogs }: Catalog, { views }: Config): Finding[] {
  const tools = serverCatalogs.flatMap(
    (serverCatalog) =>
      serverCatalog.list(TOOLS).base?.entries.map((entry) => ({ server: serverCatalog.name, ...entry })) ??
      [],
  );
  // As a caller sees them whom no rule restricts.
  const policy = new Policy({ access: undefined, views });
  const endpoints = [undefined, ...views.filter(({ search }) => !search).map(({ name }) => name)];
  const findings = endpoints.flatMap((view): Finding[] => {
    const scope = policy.scopeFor(ANONYMOUS, view);
    const { length } = tools.filter(
      ({ server, name, isReadOnly, isAppOnly }) => !isAppOnly && scope.allowsTool(server, name, isReadOnly),
    );
    if (length <= MAX_TOOLS) return [];
    return [
      {
        code: "too_many_tools",
        problem: `/mcp${view ? `/${view}` : ""} lists ${length} tools, and VS Code and OpenAI's API take ${MAX_TOOLS} in a request`,
        fix: 'connect hosts to a view of fewer, or to a search view: "views": { "lean": { "search": true } }',
      },
    ];
  });
  const long = tools.find(({ exposed }) => exposed.length > MAX_NAME_LENGTH);
  if (long) {
    findings.push({
      code: "long_names",
      problem: `VS Code may cut, and Cursor may hide, a name as long as "${long.exposed}"`,
      fix: `set "limits.maxNameLength" to ${MAX_NAME_LENGTH} or less`,
    });
  }
  return findings;
}
