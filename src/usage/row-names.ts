import type { Catalog } from "../catalog/catalog.js";
import type { UsageDimension } from "./contract.js";
import { listedTools } from "./listed-tools.js";

/** The rows that a name may stand for when no row has it: names as hosts, the config and people give them. */
export function rowsMeantBy(name: string, by: UsageDimension, catalog: Catalog): string[] {
  if (by === "caller") return [`key:${name}`, `user:${name}`];
  if (by === "group") return [name.replace(/^group:/, "")];
  if (by !== "tool") return [];
  const listed = listedTools(catalog, false).tools.find(({ entry }) => entry.exposed === name);
  return [listed?.row ?? name.replace("__", "/")];
}
