import { basename } from "node:path";
import type { Node } from "jsonc-parser";
import { z } from "zod";
import { texts } from "../config/reader/fields.js";
import type { Section } from "../config/reader/section.js";
import { normalHost } from "./egress-proxy.js";
import { namedPaths } from "./named-paths.js";
import { isWithin, resolveLinks } from "./paths.js";
import {
  CALLER,
  confinementOf,
  DEFAULT_CONFINEMENT,
  hasOwnFolders,
  mapTexts,
  type Program,
} from "./settings.js";
import { landlockAbi, WAYS_OUT } from "./support.js";

const confinementSchema = z.strictObject({
  read: texts.optional().describe("More paths that it may read, such as some in your home."),
  write: texts.optional().describe("More paths that it may write."),
  network: z
    .union([z.literal(false), texts], 'false, or a list of hosts such as ["*.example.com"]')
    .optional()
    .describe("The hosts that it may reach, or false for none. Absent: any."),
});
const CONFINEMENT = { where: 'in "sandbox"', shape: confinementSchema.shape };

export const SANDBOX_KEYS = {
  home: z
    .enum(["caller", "shared"])
    .optional()
    .describe(
      'Whose HOME a program gets: one for each "caller" (the default with auth), or yours, "shared".',
    ),
  sandbox: z
    .union([z.boolean(), confinementSchema], 'false, or an object such as { "write": ["/srv/files"] }')
    .optional()
    .describe("How a program is confined, or false for not at all. Absent: confined if auth is set."),
};

type SandboxSection = Section<typeof SANDBOX_KEYS>;
export type SandboxSettings = Pick<Program, "home" | "sandbox">;

/** Of `defaults`, or of a server, whose `sandbox` replaces the inherited one whole. */
export function readSandboxSettings(entry: SandboxSection, inherited?: SandboxSettings): SandboxSettings {
  return { home: entry.find("home") ?? inherited?.home, sandbox: readSandbox(entry) ?? inherited?.sandbox };
}

function readSandbox(entry: SandboxSection): Program["sandbox"] {
  if (!entry.has("sandbox")) return undefined;
  if (entry.at("sandbox").type !== "object")
    return entry.find("sandbox") === false ? false : DEFAULT_CONFINEMENT;
  const section = entry.section("sandbox", CONFINEMENT);
  const { files, report } = entry.context;
  const paths = (key: "read" | "write"): string[] =>
    section.items(key).flatMap((node) => {
      const path = section.template(node)?.join(CALLER);
      if (path === "") report.error(node, "this path is empty", "name a file or folder");
      return path ? files.resolve(path, files.workspace) : [];
    });
  const network = section.find("network");
  const hosts = (network || []).flatMap((host, index) => {
    const fix = 'write a name such as "api.example.com", "*.example.com" or "db.internal:8443"';
    return normalHost(host) ?? (report.error(section.at("network", index), "this is not a host", fix), []);
  });
  return { read: paths("read"), write: paths("write"), network: network === undefined ? undefined : hosts };
}

/** Says what a server will not be able to do, before a caller finds out. */
export function warnOfConfinement(entry: SandboxSection, at: Node, program: Program, hasAuth: boolean): void {
  const confinement = confinementOf(program, hasAuth);
  warnOfGatewayFolder(entry, at, program, hasAuth);
  if (!confinement) return;
  const { report } = entry.context;
  const abi = landlockAbi();
  if (typeof abi === "string")
    return report.warn(at, `this server will not start: it cannot be confined, as ${abi}`, WAYS_OUT);
  if (["docker", "podman"].includes(basename(program.command)) && confinement.write.length === 0) {
    const problem = "a confined server cannot use a container engine, which would let it out";
    report.warn(at, problem, 'set "sandbox": false, and leave confinement to the container');
  }
}

/** An unconfined server gets the gateway's files with such a folder, and a confined one cannot have all of it. */
function warnOfGatewayFolder(entry: SandboxSection, at: Node, program: Program, hasAuth: boolean): void {
  const { files, report } = entry.context;
  const isConfined = confinementOf(program, hasAuth) !== undefined;
  const isMoved = (text: string): boolean =>
    hasOwnFolders(program, hasAuth) && program.dataTexts.includes(text);
  const written = mapTexts(program, (text) => (isMoved(text) || text.includes(CALLER) ? "" : text));
  // Every program has a HOME, so setting it gives nothing new.
  const { HOME: _, ...env } = written.env;
  const given = [
    ...namedPaths({ ...written, env, cwd: program.cwd }, files.home).flatMap(({ path, kind }) =>
      kind === "folder" ? path : [],
    ),
    ...(program.hasCwd && !isConfined && written.cwd ? [program.cwd] : []),
  ];
  const own = Object.entries({ config: files.folder, "data folder": program.dataDir });
  for (const folder of new Set(given)) {
    const [what] = own.find(([, path]) => isWithin(resolveLinks(path).real, resolveLinks(folder).real)) ?? [];
    if (what === undefined) continue;
    const [result, fix] = isConfined
      ? ["it cannot create, replace or remove files directly in that folder", ""]
      : ["its callers may reach the gateway's secrets", ', or confine it with "sandbox": true'];
    report.warn(
      at,
      `this server is given ${folder}, which holds the gateway's ${what}, so ${result}`,
      `give it a folder that does not${fix}`,
    );
  }
}
