import { isDeepStrictEqual } from "node:util";
import { namespaceOf } from "../../config/reader/slug.js";
import { isLoopback } from "../../config/reader/web-url.js";
import { listenSchema } from "../../downstream/http/config.js";
import { errorsOf, remoteIn } from "../edit/config-file.js";
import type { OwnFiles } from "../edit/own-files.js";
import { envFileNameFor, type SecretMover } from "../edit/secret-mover.js";
import type { ServerEntry } from "../edit/server-entry.js";
import { withSharingChoice } from "../edit/sharing-choice.js";
import { withSignIn } from "../edit/sign-in.js";
import type { FoundServer } from "./host-file.js";

const OWN_COMMAND = /(^|[\s\\/])mcp-manifold(@[\w.^~-]+|\.cmd|[\\/]dist[\\/]cli[\\/]main\.js)?\s+serve\b/;

/** What became of one server in a host's file. */
export interface ImportVerdict {
  readonly name: string;
  readonly from: string;
  readonly status: "imported" | "disabled" | "merged" | "skipped";
  /** Its key in the new config. */
  readonly as?: string;
  readonly notes: readonly string[];
}

interface ImportTarget {
  readonly file: string;
  readonly ownFiles: OwnFiles;
  readonly offline: boolean;
  readonly mover: SecretMover;
  readonly env: NodeJS.ProcessEnv;
}

/** A server that would keep the config from loading is switched off, so that the others work at once. */
export async function mergeServers(
  found: readonly FoundServer[],
  { file, ownFiles, offline, mover, env }: ImportTarget,
): Promise<{ servers: Map<string, ServerEntry>; verdicts: ImportVerdict[] }> {
  const servers = new Map<string, ServerEntry>();
  const originals = new Map<string, ServerEntry>();

  const freeName = (name: string): string => {
    const used = new Set([...servers.keys()].map(namespaceOf));
    const written = new Set(found.map((each) => namespaceOf(each.name)));
    if (!used.has(namespaceOf(name))) return name;
    for (let number = 2; ; number++) {
      const namespace = namespaceOf(`${name}-${number}`);
      if (!used.has(namespace) && !written.has(namespace)) return `${name}-${number}`;
    }
  };

  const textWith = (as: string, entry: ServerEntry): string =>
    JSON.stringify({ mcpServers: { [as]: entry } });

  function merge({
    name,
    file: from,
    entry: written,
    project,
    notes,
    isDoubtful,
  }: FoundServer): ImportVerdict {
    const skipped = (reason: string): ImportVerdict => ({ name, from, status: "skipped", notes: [reason] });
    if (isManifold(written)) return skipped("it points at Manifold itself");
    if (!hasUsualShape(written)) return skipped("its command, url, args, env or headers has the wrong type");
    if ((written.command ?? written.url ?? written.urls) === undefined && !isDoubtful)
      return skipped(
        "it has no command or url: an extension of the host, or another of its files, supplies the server",
      );
    const { entry: original, objection } = ownFiles.place(written, project);
    const [twin] = [...originals].find(([, each]) => isDeepStrictEqual(each, original)) ?? [];
    if (twin !== undefined) return { name, from, status: "merged", as: twin, notes };

    const as = freeName(name);
    const choice = withSharingChoice(original, namespaceOf(as));
    let entry: ServerEntry;
    try {
      entry = mover.moveFrom(namespaceOf(as), choice.entry);
    } catch (error) {
      return skipped((error as Error).message);
    }
    const reasons = errorsOf(file, textWith(as, entry), { ...env, ...mover.values }).map(
      ({ problem, fix }) =>
        problem.endsWith("is not set")
          ? `${problem} (set it in ${envFileNameFor(file)})`
          : `${problem} (${fix})`,
    );
    if (objection !== undefined) reasons.push(objection);
    if (reasons.length > 0 || isDoubtful) entry = { ...entry, disabled: true };
    servers.set(as, entry);
    originals.set(as, original);
    const isOff = String(entry.disabled) === "true" || String(entry.enabled) === "false";
    const said = [...notes, ...reasons];
    if (isOff && said.length === 0) said.push("it is switched off in this file");
    return { name, from, status: isOff ? "disabled" : "imported", as, notes: [...said, ...choice.notes] };
  }

  async function signIn(verdict: ImportVerdict): Promise<ImportVerdict> {
    const { status, as } = verdict;
    if (status !== "imported" || as === undefined) return verdict;
    const { entry, notes } = await withSignIn(servers.get(as)!, {
      offline,
      load: (each) => remoteIn(file, textWith(as, each), { ...env, ...mover.values }, namespaceOf(as)),
    });
    servers.set(as, entry);
    return { ...verdict, notes: [...verdict.notes, ...notes] };
  }

  // Those that the host runs go first, so that a name is not taken by a server that is off.
  const isOn = ({ entry }: FoundServer): boolean => entry.disabled !== true && entry.enabled !== false;
  const inTurn = [...found.filter(isOn), ...found.filter((server) => !isOn(server))];
  const verdicts = new Map(inTurn.map((server) => [server, merge(server)]));
  return { servers, verdicts: await Promise.all(found.map((server) => signIn(verdicts.get(server)!))) };
}

/** In anything else, secrets could not be found. */
function hasUsualShape({ command = "", url = "", args = [], env = {}, headers = {} }: ServerEntry): boolean {
  const isFlat = (value: unknown): boolean =>
    typeof value === "object" &&
    Object.values(value!).every((each) => typeof each === "string" || each === null);
  const areTexts = typeof command === "string" && typeof url === "string";
  return (
    areTexts &&
    [args, env, headers].every(isFlat) &&
    Array.isArray(args) &&
    ![env, headers].some(Array.isArray)
  );
}

/** By its command, or by the address that the new config will listen on, which a bridge has as an argument. */
function isManifold({ command, args, url }: ServerEntry): boolean {
  const words = [command, args, url].flat().map(String);
  const isOwnUrl = (text: string): boolean => {
    const { hostname = "", port, pathname = "" } = URL.parse(text) ?? {};
    const isLocal = isLoopback(hostname.replace(/^\[|\]$/g, ""));
    return isLocal && Number(port) === listenSchema.parse({}).port && /^\/mcp(\/|$)/.test(pathname);
  };
  return OWN_COMMAND.test(words.join(" ")) || words.includes(process.argv[1]!) || words.some(isOwnUrl);
}
