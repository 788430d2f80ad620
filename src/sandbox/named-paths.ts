import { basename, dirname, extname, resolve } from "node:path";
import { statOf } from "./paths.js";
import type { Launch } from "./plan.js";
import { isScript } from "./programs.js";

/** Variables that say where code and certificates are. One caller must not change those for the next. */
const READ_ONLY =
  /^(?:(?:NODE_|PYTHON|LD_LIBRARY_|CLASS|GEM_|PLAYWRIGHT_BROWSERS_|.*EXECUTABLE_)?PATH|NODE_OPTIONS|LD_PRELOAD|VIRTUAL_ENV|(?:JAVA_|PYTHON|RUSTUP_|VOLTA_)HOME|PYENV_ROOT|(?:ASDF|MISE)_DATA_DIR|SHELL|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE)$/;
const NAMES_FOLDER = /(?:dir|directory|folder|home)$/i;
const NAMES_PATH = /(?:file|path|db|database|log)$/i;
const SHELL_OPTION = /^-[a-z]*c$/;

/** A path in a server's `args` or `env`. */
export interface NamedPath {
  readonly path: string;
  /** `"code"` is only read. */
  readonly kind: "folder" | "file" | "code";
  /** Whether its option or variable, such as `--db` or `MEMORY_FILE_PATH`, says that it is a path. */
  readonly isCertain: boolean;
}

export function isReadOnlyVariable(name: string): boolean {
  return READ_ONLY.test(name);
}

/** Everything in a launch's arguments and variables that is a path, or is going to be. */
export function namedPaths({ command, args, env, cwd }: Launch, home: string): NamedPath[] {
  const isShell = /^(?:ba|da|z)?sh$/.test(basename(command));
  const words = args.flatMap((arg, index) =>
    // The folders that a script passes through are not meant for it to write.
    isShell && SHELL_OPTION.test(args[index - 1] ?? "")
      ? arg.split(/[\s;&|<>()"']+/).filter((word) => !/^[./]*$/.test(word))
      : arg,
  );
  const labelled = words.map((word, index): [string, string] => {
    const [, option, value] = /^([\w-]+)=(.*)$/s.exec(word) ?? [];
    const before = words[index - 1] ?? "";
    return option ? [option, value!] : [/^-[\w-]+$/.test(before) ? before : "", word];
  });
  return [...labelled, ...Object.entries(env)].flatMap(([label, text]) =>
    candidatesIn(text, label).flatMap((word) => classify(word, label, cwd, home) ?? []),
  );
}

function candidatesIn(text: string, label: string): string[] {
  // SQLAlchemy's sqlite:///name is relative, and sqlite:////name absolute.
  const local = /^(?:sqlite3?:\/\/\/|(?:file|unix):(?:\/\/)?)([^?]+)/.exec(text)?.[1];
  if (local) return [local];
  if (text.includes("://")) return [];
  if (label === "NODE_OPTIONS") return text.split(/[\s=]+/);
  const isList = /^[^\s"']*[,:][^\s"']*$/.test(text) && !statOf(text);
  // A password can split into "/" too.
  return isList ? text.split(/[,:]/).filter((word) => /^[./~].*\w/.test(word)) : [text];
}

function classify(word: string, label: string, cwd: string, home: string): NamedPath | undefined {
  if (word === "" || word.includes("\n")) return undefined;
  const path = /^~(\/|$)/.test(word) ? resolve(home, `.${word.slice(1)}`) : resolve(cwd, word);
  const isCertain = NAMES_PATH.test(label) || NAMES_FOLDER.test(label);
  const named = (kind: NamedPath["kind"]): NamedPath => ({ path, kind, isCertain });
  const stats = statOf(path);
  if (READ_ONLY.test(label) || isScript(path)) return stats && named("code");
  if (stats?.isDirectory()) return named("folder");
  if (stats) return named(stats.isFile() && stats.mode & 0o111 && !extname(path) ? "code" : "file");

  // A package's name or the path of a URL looks much like a file that is yet to be made.
  const top = resolve(word.startsWith("/") ? "/" : cwd, word.split("/").find(Boolean) ?? "");
  const isPath = word.includes("/")
    ? word.startsWith("~/") || statOf(top)?.isDirectory()
    : isCertain && extname(word) !== "" && statOf(dirname(path));
  if (!isPath) return undefined;
  return named(word.endsWith("/") || (NAMES_FOLDER.test(label) && !extname(path)) ? "folder" : "file");
}
