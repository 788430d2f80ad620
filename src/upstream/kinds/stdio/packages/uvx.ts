import { existsSync, realpathSync } from "node:fs";
import { copyFile, readFile, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { entriesOf } from "../../../../sandbox/paths.js";
import {
  findCommand,
  readOptions,
  type CommandLine,
  type Env,
  type PackageFetch,
  type InstalledProgram,
  type Recipe,
} from "./recipe.js";
import { filterEnv, withoutCredentials, withoutUsers } from "./registry-settings.js";

/** These change nothing about a package that is installed once and looked up at each start. */
const IGNORED = /^(?:-[qn]|--(?:quiet|isolated|refresh|no-cache|no-progress))$/;
const SWITCHES = new RegExp(`${IGNORED.source}|^--(?:no-index|no-build|no-config|native-tls|system-certs)$`);
const WITH_VALUE =
  /^(?:-[wpif]|--(?:from|with|python|(?:default-)?index|(?:extra-)?index-url|find-links|index-strategy|prerelease|exclude-newer|allow-insecure-host))$/;
const NAMED_SPEC = /^([A-Za-z\d][\w.-]*)(\[[^\]]*\])?(?:@([\w.!+]+)|\s*([=<>~!].*))?$/;
const URL_SPEC = /^(?:[\w.[\],-]+\s*@\s*)?(?:git\+\w+|https?):\/\//;
const ARCHIVE = /\.(?:whl|tar\.gz|zip)$/;

/** For `uvx` and `uv tool run`. `undefined` for a form that only they can carry out. */
export function uvxRecipe(line: CommandLine): Recipe | undefined {
  const { args, cwd } = line;
  const isUv = basename(line.command) === "uv" && args[0] === "tool" && args[1] === "run";
  if (!isUv && basename(line.command) !== "uvx") return undefined;
  const read = readOptions(args, isUv ? 2 : 0, SWITCHES, WITH_VALUE);
  const launcher = findCommand(line.command, line);
  if (!read || !launcher) return undefined;

  const valuesOf = (names: RegExp): string[] =>
    read.options.flatMap(([name, value]) => (names.test(name) ? value! : []));
  const word = args[read.next]!;
  const [from] = valuesOf(/^--from$/);
  const bin = from === undefined ? NAMED_SPEC.exec(word)?.[1] : word;
  // Commas part packages, but not the extras or the bounds of one.
  const others = valuesOf(/^(?:-w|--with)$/).flatMap((list) => list.split(/,(?![^[]*\])(?=\s*[A-Za-z])/));
  const specs = [from ?? word, ...others].map((text) => requirementOf(text.trim(), cwd));
  const uv = join(dirname(realpathSync(launcher)), "uv");
  if (!bin || /^(?:python|pypy)[\d.w]*$/.test(bin) || !existsSync(uv)) return undefined;
  if (!specs.every((spec) => spec !== undefined)) return undefined;

  const python = valuesOf(/^(?:-p|--python)$/).map((version) => `--python=${version}`);
  const flags = read.options
    .filter(([name]) => !IGNORED.test(name) && !/^(?:-[wp]|--(?:from|with|python))$/.test(name))
    .flatMap(([name, value]) => (value === undefined ? [name] : [name, pathOrText(value, cwd)]));
  const env = filterEnv(line.env, (name) => /^UV_|^NETRC$/.test(name));
  const home = line.env.HOME ?? homedir();
  const data = join(line.env.XDG_DATA_HOME ?? join(home, ".local", "share"), "uv");
  const files = filterEnv(
    {
      UV_CONFIG_FILE: env.UV_CONFIG_FILE
        ? resolve(cwd, env.UV_CONFIG_FILE)
        : join(line.env.XDG_CONFIG_HOME ?? join(home, ".config"), "uv", "uv.toml"),
      NETRC: resolve(cwd, env.NETRC ?? join(home, ".netrc")),
    },
    (name, path) => existsSync(path) && (name === "NETRC" || !flags.includes("--no-config")),
  );
  // The Pythons that uv has installed for the operator are used before another is downloaded.
  const pythons = env.UV_PYTHON_INSTALL_DIR ?? join(data, "python");
  const searchPath = [line.env.PATH, ...entriesOf(pythons).map(({ name }) => join(pythons, name, "bin"))];

  async function runUv(fetch: PackageFetch, words: readonly string[], more: Env = {}): Promise<string> {
    const { folder, scratch } = fetch;
    const settings = { ...env };
    // The files themselves are closed to every process.
    for (const [name, file] of Object.entries(files))
      await copyFile(file, (settings[name] = join(scratch, name)));
    return fetch.run(uv, [...words, ...flags, "--quiet", "--color=never"], {
      env: {
        ...settings,
        PATH: searchPath.join(delimiter),
        UV_CACHE_DIR: join(scratch, "uv"),
        UV_LINK_MODE: "copy",
        UV_TOOL_DIR: join(folder, "tools"),
        UV_TOOL_BIN_DIR: join(scratch, "bin"),
        UV_PYTHON_INSTALL_DIR: join(folder, "python"),
        ...more,
      },
      readable: [...Object.values(settings), ...flags, ...(specs as string[])].filter((text) =>
        text.startsWith("/"),
      ),
    });
  }

  async function lookUp(fetch: PackageFetch): Promise<string> {
    const file = join(fetch.scratch, "requirements.in");
    await writeFile(file, specs.join("\n"));
    const own = `--python=${join(environmentIn(fetch.folder), "bin", "python")}`;
    const words = ["pip", "compile", file, own, "--no-deps", "--no-header", "--no-annotate"];
    const output = join(fetch.scratch, "requirements.txt");
    await runUv(fetch, [...words, `--output-file=${output}`], {
      UV_HTTP_RETRIES: "0",
      UV_PYTHON_INSTALL_DIR: join(fetch.scratch, "python"),
    });
    return readFile(output, "utf8");
  }

  const installed = join(env.UV_TOOL_DIR ?? join(data, "tools"), word);
  const isPlain = word === bin && read.options.length === 0;
  const isPinned = specs.every((spec) => /==[\w.!+]+$|@[\da-f]{40}(?:#|$)/.test(spec));
  return {
    argsStart: read.next + 1,
    name: withoutUsers(from ?? word),
    local: isPlain ? programIn(installed, bin) : undefined,
    privateFiles: Object.values(files),
    identity: [
      [...specs, ...python, ...flags].map(withoutUsers),
      bin,
      filterEnv(withoutCredentials(env), (name) => /INDEX|LINKS|PYTHON$|CONSTRAINT|OVERRIDE/.test(name)),
    ],
    isPinned,
    lookUp,
    async install(fetch) {
      const withOthers = specs.slice(1).map((spec) => `--with=${spec}`);
      // Callers' processes cannot write bytecode there, and each would compile every module again.
      await runUv(fetch, ["tool", "install", specs[0]!, ...withOthers, ...python, "--compile-bytecode"]);
      const environment = environmentIn(fetch.folder);
      // It holds the addresses that were fetched.
      await rm(join(environment, "uv-receipt.toml"));
      const program = programIn(environment, bin);
      if (!program)
        throw new Error(`it has no program named ${bin}; name one, as in uvx --from PACKAGE PROGRAM`);
      return { version: isPinned ? "" : await lookUp(fetch), program };
    },
  };
}

/** In the form of a requirements file. `undefined` for a folder, which may change at any time. */
function requirementOf(text: string, cwd: string): string | undefined {
  if (URL_SPEC.test(text)) return text;
  if (ARCHIVE.test(text)) return resolve(cwd, text);
  const [, name, extras = "", version, bounds = ""] = NAMED_SPEC.exec(text) ?? [];
  return name && name + extras + (version && version !== "latest" ? `==${version}` : bounds);
}

function pathOrText(value: string, cwd: string): string {
  return value !== "" && existsSync(resolve(cwd, value)) ? resolve(cwd, value) : value;
}

function environmentIn(folder: string): string {
  const tools = join(folder, "tools");
  return join(tools, entriesOf(tools).find((entry) => entry.isDirectory())?.name ?? "");
}

function programIn(environment: string, name: string): InstalledProgram | undefined {
  const bin = join(environment, "bin");
  if (![name, "python"].every((each) => existsSync(join(bin, each)))) return undefined;
  const python = dirname(dirname(realpathSync(join(bin, "python"))));
  return { command: join(bin, name), bin, readable: [environment, join(python, "bin"), join(python, "lib")] };
}
