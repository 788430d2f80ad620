import type { Caller } from "../protocol/caller.js";
import type { Who } from "./check-who.js";

export function matchesWho(who: readonly Who[], caller: Caller): boolean {
  return who.some((entry) => entry === "*" || names(entry, caller));
}

function names(entry: Who, { id, groups, user }: Caller): boolean {
  const colon = entry.indexOf(":");
  const name = entry.slice(colon + 1);
  switch (entry.slice(0, colon)) {
    case "group":
      return groups.includes(name);
    case "key":
      return id === entry;
    case "user":
      return user?.subject === name || user?.name === name;
    case "scope":
      return user?.scopes.includes(name) ?? false;
    default:
      return false;
  }
}
