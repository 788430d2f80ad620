import { readFileSync } from "node:fs";
import { resolve, sep } from "node:path";
import type { ConfigLocation, Report } from "./report.js";

/** Drops a byte order mark, and throws on anything but UTF-8. */
export function readText(path: string): string {
  return decodeText(readFileSync(path));
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/** Why `readText` threw. Node's own message is not used, as it quotes the path. */
export function whyUnreadable(error: unknown): string {
  const { code } = error as NodeJS.ErrnoException;
  switch (code) {
    case "ENOENT":
      return "does not exist";
    case "EISDIR":
      return "is a folder";
    case "EACCES":
      return "may not be read by this user";
    case "ERR_ENCODING_INVALID_ENCODED_DATA":
      return "is not UTF-8 text";
    default:
      return `cannot be read (${code})`;
  }
}

/** The files that a config names. */
export class Files {
  /** The config file's folder, where relative paths start. */
  readonly folder: string;
  /** Where programs start: `folder`, or the project around it if that is a host's, such as `.vscode`. */
  readonly workspace: string;
  readonly home: string;
  /** The absolute path of each file that was read. */
  readonly paths: Set<string>;
  /** Set where a config is checked without its secrets, so that variables and files may be missing. */
  noSecrets = false;
  readonly #report: Report;

  constructor(folder: string, home: string, report: Report, paths = new Set<string>()) {
    this.paths = paths;
    this.folder = folder;
    this.workspace = workspaceOf(folder);
    this.home = home;
    this.#report = report;
  }

  /** For an included file, whose errors are its own. */
  reportingTo(report: Report): Files {
    const files = new Files(this.folder, this.home, report, this.paths);
    files.noSecrets = this.noSecrets;
    return files;
  }

  resolve(path: string, from: string = this.folder): string {
    return /^~([\\/]|$)/.test(path) ? resolve(this.home, `.${path.slice(1)}`) : resolve(from, path);
  }

  /** The path stays out of the error: people paste a private key where its path belongs. */
  read(path: string, at: ConfigLocation, what: string, from: string = this.folder): string | undefined {
    const absolute = this.resolve(path, from);
    this.paths.add(absolute);
    try {
      return readText(absolute);
    } catch (error) {
      if (this.noSecrets && (error as NodeJS.ErrnoException).code === "ENOENT") this.#report.excuse(at);
      this.#report.error(
        at,
        `the file for ${what} ${whyUnreadable(error)}`,
        `give the path of a readable UTF-8 file; a relative path starts at ${from}`,
      );
      return undefined;
    }
  }
}

/** Where hosts keep their files inside a project. */
const HOST_FOLDERS = [
  ".amazonq",
  ".codex",
  ".cursor",
  ".gemini",
  ".github",
  ".kilocode",
  ".kiro/settings",
  ".opencode",
  ".qwen",
  ".roo",
  ".trae",
  ".vs",
  ".vscode",
  ".zed",
].map((path) => path.split("/"));

/** The folder in which a host runs the servers of a file that lies in `folder`. */
export function workspaceOf(folder: string): string {
  const inner = HOST_FOLDERS.find((names) => folder.endsWith(sep + names.join(sep))) ?? [];
  return resolve(folder, ...inner.map(() => ".."));
}
