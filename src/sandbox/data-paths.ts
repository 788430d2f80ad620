import { isAbsolute, join, normalize } from "node:path";
import { escapeRegExp } from "../util/text.js";
import type { Homes } from "./homes.js";
import { CALLER, type Program } from "./settings.js";

/** Replaces each path in `text` that begins with `dataDir`. `replace` is given the rest of that path. */
export function replaceDataPaths(text: string, dataDir: string, replace: (rest: string) => string): string {
  const folder = escapeRegExp(dataDir);
  // A path that is a whole value may have spaces. One within a script ends at the first.
  const whole = `(?<=^(?:[\\w-]+=)?)${folder}([\\\\/][^,:;?]*|$)`;
  const within = `(?<![\\w.-])${folder}([\\\\/][^\\s,:;?"')]*|(?![\\w.${CALLER}-]))`;
  return text.replace(new RegExp(`${whole}|${within}`, "g"), (path, one?: string, other?: string) => {
    const rest = normalize(`.${one ?? other}`);
    return rest.split(/[\\/]/)[0] === ".." || isAbsolute(rest) ? path : replace(rest);
  });
}

/** Where a path under `${dataDir}` is for one server and caller. */
export function ownDataPath(homes: Homes, { server }: Program, rest: string, segment: string): string {
  const folder = rest.includes(CALLER) ? homes.pathsOf(server, segment).data : homes.serverData(server);
  return join(folder, rest.replaceAll(CALLER, segment));
}
