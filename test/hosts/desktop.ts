import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { onTestFailed, onTestFinished } from "vitest";
import { Child } from "../kit/child.js";
import { tempFolder } from "../kit/gateway.js";
import { listenOnLoopback } from "../kit/net.js";
import { waitFor, within } from "../kit/wait.js";

export const TOOLS = join(import.meta.dirname, "tools");
const PLATFORM = `${process.platform}-${process.arch}`;
/** No install script has run, so two of the programs are still in their platform's package. */
const PROGRAMS = [`@anthropic-ai/claude-code-${PLATFORM}`, `opencode-${PLATFORM}/bin`, ".bin"].map((folder) =>
  join(TOOLS, "node_modules", folder),
);
const PATIENCE = { limitMs: 90_000, pollMs: 100 };

/** A proxy that passes nothing on. Gives its URL. */
export async function startRefusingProxy(): Promise<string> {
  const server = createServer((socket) =>
    socket.on("error", () => {}).once("data", () => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")),
  ).unref();
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${await listenOnLoopback(server)}`;
}

/** A command that runs in a terminal. */
export interface Terminal {
  type(keys: string): void;
  shows(text: string): Promise<void>;
  /** Gives all that it printed. */
  ended(): Promise<string>;
  close(): Promise<unknown>;
}

/** One person's computer: an empty home, none of this process's variables, and no way out but to loopback. */
export class Desktop {
  readonly home = tempFolder();
  readonly env: Record<string, string>;
  /** Runs once the host has connected, and holds back its call of the tool. */
  beforeCall?: () => Promise<void>;
  readonly #opened = join(this.home, "opened-url");

  constructor(proxy: string) {
    const opener = this.write(
      "bin/xdg-open",
      `#!/bin/sh\necho "$1" > "$HOME/url" && mv "$HOME/url" "${this.#opened}"\n`,
      0o755,
    );
    const proxies = {
      HTTP_PROXY: proxy,
      HTTPS_PROXY: proxy,
      ALL_PROXY: proxy,
      NO_PROXY: "127.0.0.1,localhost,::1",
    };
    this.env = {
      HOME: this.home,
      PATH: [dirname(opener), ...PROGRAMS, process.env.PATH].join(delimiter),
      BROWSER: opener,
      TERM: "xterm-256color",
      DO_NOT_TRACK: "1",
      ...proxies,
      ...Object.fromEntries(Object.entries(proxies).map(([name, value]) => [name.toLowerCase(), value])),
    };
  }

  /** Gives the file's whole path. */
  write(path: string, text: string, mode = 0o600): string {
    const file = join(this.home, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { mode });
    return file;
  }

  read(path: string): string {
    return readFileSync(join(this.home, path), "utf8");
  }

  open(command: string): Terminal {
    const cwd = join(this.home, "project");
    mkdirSync(cwd, { recursive: true });
    const script = [
      "script",
      "--quiet",
      "--return",
      "--command",
      `stty cols 200 rows 50; ${command}`,
      "/dev/null",
    ];
    const child = new Child(command, script, { cwd, env: this.env, speaksStdio: true });
    let printed = "";
    child.process.stdout.on("data", (chunk) => (printed += chunk));
    const screen = (): string => stripVTControlCharacters(printed);
    onTestFinished(() => child.stop().then(() => {}));
    onTestFailed(() => console.log(`$ ${command}\n${screen().slice(-3000)}`));
    return {
      type: (keys) => void child.process.stdin.write(keys),
      shows: (text) => waitFor(`${command} to show "${text}"`, () => screen().includes(text), PATIENCE),
      async ended() {
        const code = await within(PATIENCE.limitMs, child.exited, command);
        if (code !== 0) throw new Error(`${command} ended with ${code}`);
        return screen();
      },
      close: () => child.stop(),
    };
  }

  run(command: string): Promise<string> {
    return this.open(command).ended();
  }

  /** The next URL that a program asks the browser to open. */
  async openedUrl(): Promise<string> {
    await waitFor("the host to open a browser", () => existsSync(this.#opened), PATIENCE);
    const url = readFileSync(this.#opened, "utf8").trim();
    rmSync(this.#opened);
    return url;
  }
}
