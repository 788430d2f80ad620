import { existsSync, readFileSync, realpathSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { ancestorsOf } from "../../../../sandbox/paths.js";
import { attempt } from "../../../../util/attempt.js";
import { expand, npmrcFiles, npmrcLines, npmVariable, projectAround, variablesIn } from "./npmrc.js";
import {
  findCommand,
  readOptions,
  type CommandLine,
  type Env,
  type PackageFetch,
  type InstalledProgram,
  type Recipe,
} from "./recipe.js";
import {
  credentialsIn,
  filterEnv,
  isCredential,
  withoutCredentials,
  withoutUsers,
} from "./registry-settings.js";

const SWITCHES = /^(?:-[yqs]|--(?:yes(?:=true)?|quiet|silent|prefer-o(?:ff|n)line|ignore-scripts))$/;
const WITH_VALUE = /^(?:-p|--(?:package|loglevel|(?:@[\w.-]+:)?registry))$/;
/** The options that say where packages come from and how they are installed. */
const PASSED_ON = /(?:registry|ignore-scripts)$/;
const REGISTRY_SPEC = /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@([^:/]*))?$/;
const GIT_SPEC = /^(?:git(?:\+\w+)?:|git@|(?:github|gitlab|bitbucket):|[\w-]+\/[\w.-]+(?:#|$))|\.git(?:#|$)/;
const TARBALL = /\.(?:tgz|tar|tar\.gz)$/;
const EXACT_VERSION = /^\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$/;
const TAG = /^[a-uwyz][\w.-]*$/i;
/** What npm sets for a gateway that it has started, and the settings that the fetch decides for itself. */
const NOT_PASSED_ON =
  /^npm_config_(?:(?:local_|global_)?prefix|global|(?:global|user)config|cache|call|package|yes|loglevel|user_agent)$/i;
const NAMES_FILE = /(?:ca|cert|key)file$/i;

interface Spec {
  readonly text: string;
  readonly kind: "registry" | "git" | "tarball";
  readonly name?: string;
  /** A version, a range or a tag. */
  readonly wanted?: string | undefined;
}

interface Manifest {
  readonly name?: string;
  readonly version?: string;
  readonly bin?: string | Record<string, string>;
  readonly dependencies?: Record<string, string>;
}

/** For `npx` and `npm exec`. `undefined` for a form that only they can carry out. */
export function npxRecipe(line: CommandLine, npmrcEnv: Env): Recipe | undefined {
  const { args, cwd } = line;
  const isNpm = basename(line.command) === "npm" && ["exec", "x"].includes(args[0] ?? "");
  if (!isNpm && basename(line.command) !== "npx") return undefined;
  const read = readOptions(args, isNpm ? 1 : 0, SWITCHES, WITH_VALUE);
  const launcher = findCommand(line.command, line);
  if (!read || !launcher) return undefined;

  const word = args[read.next]!;
  let argsStart = read.next + 1;
  if (isNpm && !read.hasDashes) {
    // Until "--", npm takes every option for its own.
    if (args[argsStart] === "--") argsStart++;
    else if (args.slice(argsStart).some((arg) => arg.startsWith("-"))) return undefined;
  }
  if (isNpm && read.options.some(([name]) => name === "-p")) return undefined;
  const named = read.options.flatMap(([name, value]) => (/^(?:-p|--package)$/.test(name) ? value! : []));
  const bin = named.length > 0 ? word : undefined;
  const specs = (bin ? named : [word]).map((text) => readSpec(text, cwd));
  const npm = join(dirname(launcher), "npm");
  if (!specs.every((spec) => spec !== undefined) || !existsSync(npm)) return undefined;

  const lines = npmrcLines(npmrcFiles(line)).map((pair) => pair.map((text) => expand(text, npmrcEnv)));
  const npmrc = Object.fromEntries(lines) as Record<string, string>;
  const globalPrefix = npmVariable(line.env, "prefix") ?? npmrc.prefix ?? dirname(dirname(launcher));
  const local = findInstalled(specs, bin, cwd, withHome(line)(globalPrefix));
  if (local === "unsure") return undefined;

  const env = filterEnv(line.env, (name) => /^npm_config_/i.test(name) && !NOT_PASSED_ON.test(name));
  const flags = read.options.filter(([name]) => PASSED_ON.test(name)).map((option) => option.join("="));
  const texts = specs.map(({ text }) => text);
  const files = [...Object.entries(env), ...Object.entries(npmrc)].filter(([key]) => NAMES_FILE.test(key));
  const settings = lines.filter(([key]) => key !== "prefix") as [string, string][];

  /** npm reads one file, which holds the credentials only while they are needed. */
  async function runNpm(fetch: PackageFetch, words: readonly string[], signsIn: boolean): Promise<string> {
    const file = join(fetch.scratch, "npmrc");
    const given = settings.filter(([key, value]) => signsIn || !isCredential(key, value));
    const asLine = ([key, value]: [string, string]): string =>
      `${key}=${NAMES_FILE.test(key) ? withHome(line)(value) : value}\n`;
    await writeFile(file, given.map(asLine).join(""), { mode: 0o600 });
    const own = [`--userconfig=${file}`, `--cache=${join(fetch.scratch, "npm")}`, "--loglevel=error"];
    const quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock", "--no-global"];
    const passed = signsIn ? flags : flags.map(withoutUsers);
    return fetch.run(npm, [...words, ...passed, ...own, ...quiet], {
      env: signsIn ? env : withoutCredentials(env),
      readable: [
        ...files.filter(([key]) => signsIn || !/keyfile$/i.test(key)).map(([, path]) => withHome(line)(path)),
        ...texts.filter((text) => text.startsWith("/")),
      ],
      secrets: credentialsIn(npmrc),
    });
  }

  async function lookUp(fetch: PackageFetch): Promise<string> {
    const versions: string[] = [];
    for (const { text, kind } of specs as Spec[]) {
      const words =
        kind === "registry" ? ["view", text, "version"] : ["pack", text, "--dry-run", "--ignore-scripts"];
      const prefix = `--prefix=${fetch.scratch}`;
      versions.push(await runNpm(fetch, [...words, prefix, "--json", "--fetch-retries=0"], true));
    }
    return versions.join();
  }

  return {
    argsStart,
    name: texts.map(withoutUsers).join(", "),
    local,
    privateFiles: npmrcFiles(line).filter((file) =>
      npmrcLines([file]).some(([key, value]) => isCredential(key, value) && variablesIn(value).length === 0),
    ),
    identity: [
      [...texts, ...flags].map(withoutUsers),
      bin,
      [env, npmrc].map((each) =>
        filterEnv(withoutCredentials(each), (key) => /registry$|scripts$/i.test(key)),
      ),
      // Native addons are built for one version of Node.
      process.versions.modules,
    ],
    isPinned: specs.every(
      ({ text, wanted = "" }) => EXACT_VERSION.test(wanted) || /#[\da-f]{40}$/.test(text),
    ),
    lookUp,
    async install(fetch) {
      const { folder } = fetch;
      const version = await lookUp(fetch);
      const prefix = `--prefix=${folder}`;
      // Scripts run in a second step, without the credentials. A git checkout has to be built as it is fetched.
      const isOneStep = specs.some(({ kind }) => kind === "git");
      await writeFile(join(folder, "package.json"), "{}");
      await runNpm(
        fetch,
        ["install", ...texts, prefix, "--save", ...(isOneStep ? [] : ["--ignore-scripts"])],
        true,
      );
      const [name = ""] = Object.keys(manifestIn(folder)?.dependencies ?? {});
      // These hold the addresses that were fetched, with any password in them.
      await rm(join(folder, "package.json"));
      await writeFile(join(folder, "package.json"), JSON.stringify({ dependencies: { [name]: "*" } }));
      await rm(join(folder, "node_modules", ".package-lock.json"), { force: true });
      if (!isOneStep) await runNpm(fetch, ["rebuild", prefix], false);

      const program = programIn(join(folder, "node_modules"), name, bin);
      if (!program)
        throw new Error("it has no one program to run; name it, as in npx --package PACKAGE PROGRAM");
      return { version, program };
    },
  };
}

function withHome({ cwd, env }: CommandLine): (path: string) => string {
  return (path) => resolve(cwd, path.replace(/^~(?=\/|$)/, env.HOME ?? homedir()));
}

/** `undefined` for a folder, which is not fetched, and for an alias. */
function readSpec(text: string, cwd: string): Spec | undefined {
  if (GIT_SPEC.test(text) && !TARBALL.test(text)) return { text, kind: "git" };
  if (/^https?:\/\//.test(text)) return { text, kind: "tarball" };
  if (TARBALL.test(text)) return { text: resolve(cwd, text.replace(/^file:(?:\/\/)?/, "")), kind: "tarball" };
  const [, name, wanted] = REGISTRY_SPEC.exec(text) ?? [];
  return name === undefined ? undefined : { text, kind: "registry", name, wanted: wanted || undefined };
}

/** What npx would take from the project or the global folder. `"unsure"` where only npx can tell. */
function findInstalled(
  specs: readonly Spec[],
  bin: string | undefined,
  cwd: string,
  prefix: string,
): InstalledProgram | "unsure" | undefined {
  const project = projectAround(cwd);
  const modules = join(project, "node_modules");
  const [{ text, name = "", wanted }] = specs as [Spec];
  const global = join(prefix, "bin");
  if (bin === undefined && !/[@/]/.test(text)) {
    if (Object.hasOwn(binsOf(manifestIn(project)), text)) return "unsure";
    const folders = [project, ...ancestorsOf(project)].map((folder) => join(folder, "node_modules", ".bin"));
    const found = [...folders, global].find((folder) => existsSync(join(folder, text)));
    if (found) return { command: join(found, text), bin: found };
  }

  const isIn = (folder: string, spec: Spec): boolean | "unsure" => {
    const version = spec.name && manifestIn(join(folder, spec.name))?.version;
    if (!version) return false;
    if (spec.wanted === undefined || spec.wanted === version) return true;
    return EXACT_VERSION.test(spec.wanted) || TAG.test(spec.wanted) ? false : "unsure";
  };
  const answers = specs.map((spec) => isIn(modules, spec));
  if (answers.every((answer) => answer === true)) return programIn(modules, name, bin) ?? "unsure";
  if (answers.some(Boolean)) return "unsure";

  const globalModules = join(prefix, "lib", "node_modules");
  if (bin !== undefined || isIn(globalModules, { text, kind: "registry", name, wanted }) !== true)
    return undefined;
  const command = defaultBin(manifestIn(join(globalModules, name)));
  return command === undefined ? "unsure" : { command: join(global, command), bin: global };
}

/** A program that is named may also be one in PATH, such as `node`. */
function programIn(modules: string, name: string, named: string | undefined): InstalledProgram | undefined {
  const bin = join(modules, ".bin");
  const chosen = named ?? defaultBin(manifestIn(join(modules, name)));
  if (chosen === undefined) return undefined;
  const isOwn = attempt(() => realpathSync(join(bin, chosen))) !== undefined;
  return isOwn || named ? { command: isOwn ? join(bin, chosen) : chosen, bin } : undefined;
}

/** npm's rule: the only one, or else the one that has the package's name. */
function defaultBin(manifest: Manifest | undefined): string | undefined {
  const bins = binsOf(manifest);
  const own = basename(manifest?.name ?? "");
  if (new Set(Object.values(bins)).size === 1) return basename(Object.keys(bins)[0]!);
  return Object.hasOwn(bins, own) ? own : undefined;
}

function binsOf({ name = "", bin }: Manifest = {}): Record<string, string> {
  return typeof bin === "string" ? { [basename(name)]: bin } : { ...bin };
}

function manifestIn(folder: string): Manifest | undefined {
  return attempt(() => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest);
}
