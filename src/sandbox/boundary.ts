import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { basename, dirname, join } from "node:path";
import { attempt } from "../util/attempt.js";
import { OWN_ENTRIES, ownPath } from "../util/own-entries.js";
import { PACKAGE_ROOT } from "../util/package.js";
import { ancestorsOf, inodeOf, isWithin, resolveLinks, statOf } from "./paths.js";
import { pathFolders } from "./programs.js";
import { CONNECT, isCopyOf, READ, type Barrier } from "./rules.js";

/** Whoever writes these decides what the gateway, or the machine, runs next. */
const SYSTEM_FOLDERS = [
  ..."/etc /boot /run /snap /var/spool /bin /sbin /lib /lib32 /lib64".split(" "),
  ...["bin", "sbin", "lib", "lib32", "lib64", "libexec", "local", "share"].map((name) => `/usr/${name}`),
];

export interface GatewayPaths {
  /** The config, and every file that it reads. */
  readonly files: readonly string[];
  readonly dataDir: string;
  /** More that nobody may see, such as the audit trail. */
  readonly folders: readonly string[];
  readonly home: string;
  readonly searchPath: string | undefined;
}

/** What confined processes are kept from, as the disk is now. */
export class Boundary {
  /** What no setting opens. */
  readonly hidden: readonly Barrier[];
  /** The operator's home, as a real path. */
  readonly home: string;
  /** For the paths in `sandbox`, which are taken at their word. */
  readonly lenient: readonly Barrier[];
  /** For those in `args` and `env`. */
  readonly strict: readonly Barrier[];
  readonly #private: ReadonlySet<string>;

  constructor({ files, dataDir, folders, home, searchPath }: GatewayPaths) {
    const own = OWN_ENTRIES.filter((name) => name !== "cache").map((name) => join(dataDir, name));
    const certificates = files.filter(holdsOnlyCertificates);
    const secrets = files.filter((file) => !certificates.includes(file));
    const hidden = [
      ...secrets.flatMap((file) => barriersAt(file, { allows: 0, opens: "nothing", isFile: true })),
      ...[...own, ...folders].flatMap((path) => barriersAt(path, { allows: 0, opens: "nothing" })),
    ];
    // In a container, a user with no name has the root for a home.
    const homes = [home, attempt(userInfo)?.homedir].filter((path) => path && path !== "/") as string[];
    const unnamed = [
      ...barriersAt(dataDir, { allows: 0, opens: "contents" }),
      ...[...homes, "/dev", "/proc"].flatMap((path) => barriersAt(path, { allows: 0, opens: "itself" })),
    ];
    const readOnly = [...gatewayCode(), ...certificates, ownPath(dataDir, "cache"), "/proc", "/sys"];
    const always = [
      ...hidden,
      ...unnamed,
      ...readOnly.flatMap((path) => barriersAt(path, { allows: READ, opens: "nothing" })),
    ];
    const system = [...SYSTEM_FOLDERS, ...pathFolders(searchPath, "/").filter(statOf)]
      .filter((path) => path !== "/")
      .flatMap((path) => barriersAt(path, { allows: READ | CONNECT, opens: "nothing" }));

    this.hidden = hidden;
    this.home = resolveLinks(home).real;
    this.strict = [...always, ...system];
    this.lenient = [...always, ...system.map((barrier): Barrier => ({ ...barrier, opens: "itself" }))];
    this.#private = new Set(unnamed.map(({ path }) => path));
  }

  /**
   * Of paths that have rules, the files beside hidden ones. A rule follows its file, even when that is renamed to
   * take the config's place.
   */
  inodesBeside(paths: Iterable<string>): Set<string> {
    const folders = new Set(this.hidden.filter(({ isFile }) => isFile).map(({ path }) => dirname(path)));
    return new Set(
      [...paths].filter((path) => folders.has(dirname(path))).flatMap((path) => inodeOf(path) ?? []),
    );
  }

  hides(path: string): boolean {
    return this.hidden.some(
      (barrier) =>
        isWithin(path, barrier.path) ||
        (dirname(path) === dirname(barrier.path) && isCopyOf(basename(path), barrier)),
    );
  }

  /** Whether only the parts of this folder that a server names are open to it. */
  readonly isPrivate = (folder: string): boolean => this.#private.has(folder);
}

/** Each link on the way needs one too, or it could be replaced. */
export function barriersAt(path: string, barrier: Omit<Barrier, "path">): Barrier[] {
  const { real, links } = resolveLinks(path);
  return [real, ...links].map((each) => ({ ...barrier, path: each }));
}

function gatewayCode(): string[] {
  const root = PACKAGE_ROOT;
  const modules = [root, ...ancestorsOf(root)].map((folder) => join(folder, "node_modules"));
  // In a checkout, the next build runs what is in `src`.
  const own = ["src", "dist", "package.json"].map((name) => join(root, name));
  return [...own, process.execPath, ...modules].filter(statOf);
}

/** A `ca` is often the machine's own bundle, without which no server could use TLS. */
function holdsOnlyCertificates(file: string): boolean {
  const text = (/\.(?:pem|crt)$/.test(file) && attempt(() => readFileSync(file, "utf8"))) || "";
  return text.includes("-----BEGIN CERTIFICATE") && !/-----BEGIN (?!CERTIFICATE)/.test(text);
}
