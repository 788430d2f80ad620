import { dirname, extname, join } from "node:path";
import { CALLER_SEGMENT } from "../config/reader/slug.js";
import { escapeRegExp } from "../util/text.js";
import { barriersAt, type Boundary } from "./boundary.js";
import { namedPaths } from "./named-paths.js";
import { isWithin, resolveLinks, type ResolvedPath } from "./paths.js";
import { canReplace, canWrite, rulesFor, WRITE, type Barrier } from "./rules.js";
import { CALLER, mapTexts, type Program } from "./settings.js";

/** Stands for `${caller}` in a path that is looked for on the disk, where `CALLER` cannot. */
const ANY_CALLER = "\x01";

/** What the entries of the other servers mean for one server's processes. */
export class OtherServers {
  /** For each server, the paths outside `dataDir` that its settings name. */
  readonly #paths: readonly (readonly string[])[];

  constructor(programs: readonly Program[], home: string) {
    const marked = (text: string): string => text.replaceAll(CALLER, ANY_CALLER);
    this.#paths = programs.map((program) => {
      const written = mapTexts(program, (text) => (program.dataTexts.includes(text) ? "" : marked(text)));
      const named = namedPaths({ ...written, cwd: program.cwd }, home).filter(({ kind }) => kind !== "code");
      return [...named.map(({ path }) => path), ...(program.sandbox || { write: [] }).write.map(marked)];
    });
  }

  /** Around what they keep for each caller, such as `/srv/notes/${caller}.json`. */
  barriers(): Barrier[] {
    return [...new Set(this.#paths.flat())].flatMap((written): Barrier | Barrier[] => {
      const [, folder, name, rest] = new RegExp(`^(.*?)/([^/]*${ANY_CALLER}[^/]*)(.*)$`).exec(written) ?? [];
      if (!folder || !name) return [];
      if (name === ANY_CALLER) return barriersAt(folder, { allows: 0, opens: "itself" });
      const path = join(resolveLinks(folder).real, name);
      // With their drafts, such as `name.tmp`.
      const names = new RegExp(`^\\.?${escapeRegExp(name).replaceAll(ANY_CALLER, CALLER_SEGMENT)}(?:$|\\W)`);
      return { path, names, allows: 0, opens: "itself", isFile: !rest && extname(name) !== "" };
    });
  }

  /** Whether one of them could have put a link on the way, to lead somewhere that it cannot write itself. */
  mayHaveRedirected({ real, links }: ResolvedPath, { strict }: Boundary): boolean {
    if (links.length === 0) return false;
    return this.#paths.some((paths) => {
      const places = paths.map((path) => resolveLinks(path).real);
      if (!links.some((link) => places.some((place) => isWithin(dirname(link), place)))) return false;
      const rules = new Map(places.flatMap((place) => rulesFor(place, WRITE, strict)));
      return links.some((link) => canReplace(rules, link)) && !canWrite(rules, real);
    });
  }
}
