import type { Policy } from "../policy/policy.js";
import type { Names } from "./server-list.js";
import type { ServerCatalog } from "./server-catalog.js";

/** Warns, once for each config, of the patterns for a server that match nothing it lists. */
export async function reportUnmatched(
  policy: Policy,
  { name, source }: ServerCatalog,
  tools: Names,
  fetchPrompts: () => Promise<Names | undefined>,
): Promise<void> {
  if (policy.checkedServers.has(name)) return;
  policy.checkedServers.add(name);
  if (policy.unmatched(name, namesIn(tools)).length === 0) return;
  const prompts = await fetchPrompts();
  const names = [...namesIn(tools), ...(prompts ? namesIn(prompts) : [])];
  for (const { at, pattern } of policy.unmatched(name, names)) {
    source.log.warn(`${at}: "${pattern}" matches no tool or prompt that this server lists`);
  }
}

function namesIn({ byName, hidden }: Names): string[] {
  return [...byName.keys(), ...hidden];
}
