// What is logged, and what is hidden.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { GatewayProcess } from "../../kit/gateway-process.js";
import { CALLERS } from "../../kit/keep-alive-host.js";
import { PUBLIC, rpc } from "../../kit/messages.js";
import { tool } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { served } from "../checks.js";
import { Client, WORK } from "../client.js";
import { KIB, MIB, type Limit } from "../limit.js";
import { Mock } from "../mock.js";
import type { Trial } from "../trial.js";

/** What the kernel and the reader's own buffer may take of a log that is not read. */
const PIPE_BYTES = 512 * KIB;

async function linesOf(trial: Trial): Promise<{ text: string }[]> {
  return JSON.parse(await trial.fetch("/admin/api/servers/a/log")).lines;
}

/** An upstream repeats two values, of which only the longer is to be hidden. */
function redaction(
  name: string,
  stated: number,
  place: "log" | "error" | "forwarded",
  header: string,
): Limit {
  return {
    name,
    stated,
    async run(trial, size) {
      const [long, short] = ["q".padEnd(size, "z"), "j".padEnd(size - 1, "w")];
      const headers = { [`x-long-${header}`]: long, [`x-short-${header}`]: short };
      const fail = (_: unknown, { id }: { id: unknown }): string =>
        rpc({ id, error: { code: 1, message: `saw ${long} and ${short}.` } });
      await trial.start({
        server: place === "forwarded" ? { forwardHeaders: Object.keys(headers) } : { headers },
        script: { [place === "log" ? "tools/list" : "tools/call"]: fail },
      });
      const host = await trial.host();
      const post = host.prepare("tools/call", { name: WORK });
      const answer = await host.exchange({ ...post, headers: { ...post.headers, ...headers } });
      const shown = JSON.stringify(place === "log" ? await linesOf(trial) : answer);
      assert(shown.includes(`saw [redacted] and ${short}.`), shown);
    },
  };
}

export const LOGS: readonly Limit[] = [
  redaction("The shortest secret that logs hide", 4, "log", "token"),
  redaction("The shortest other value that logs hide", 8, "log", "note"),
  redaction("The shortest secret that errors hide", 8, "error", "token"),
  redaction("The shortest forwarded value that errors hide", 16, "forwarded", "note"),
  {
    name: "Log lines of one server",
    stated: 100,
    async run(trial, size) {
      await trial.start();
      served(await (await trial.host()).call());
      const [first] = await linesOf(trial);
      const reset = async (): Promise<{ text: string }[]> => {
        await trial.fetch("/admin/api/servers/a/reset", "{}");
        return linesOf(trial);
      };
      for (let lines = await reset(); lines.length < size; lines = await reset())
        assert.deepEqual(lines[0], first);
      const lines = await reset();
      assert.equal(lines.length, size);
      assert.notDeepEqual(lines[0], first);
    },
  },
  {
    name: "Audit lines a minute for strangers",
    stated: 41,
    async run(trial, size) {
      const dir = join(trial.stage.folder, "audit");
      await trial.start({ hasKeys: true, config: { audit: { dir } } });
      // Each address is a kind of its own.
      const knock = async (index: number): Promise<void> => {
        const from = { host: "127.0.0.1", localAddress: `127.0.0.${index + 1}`, agent: false };
        const [response] = await once(
          http.get({ ...from, port: trial.gateway.port, path: "/mcp" }),
          "response",
        );
        assert.equal(response.resume().statusCode, 401);
      };
      for (const index of range(3 * size)) await knock(index % size);
      const trail = await trial.restart(() => readFileSync(join(dir, readdirSync(dir)[0]!), "utf8"));
      const counts: number[] = trail
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line).count ?? 1);
      assert.deepEqual([counts.length, counts.reduce((sum, count) => sum + count)], [size, 3 * size]);
    },
  },
  {
    name: "Bytes of an unread log",
    stated: MIB,
    async run({ stage }, size) {
      const name = "n".repeat(KIB);
      const upstream = new Mock("modern", { "tools/list": () => ({ tools: [tool(name)], ...PUBLIC }) });
      const agent = new http.Agent({ keepAlive: true });
      stage.defer(() => (agent.destroy(), upstream.stop()));
      let log = "";
      const gateway = new GatewayProcess(
        { mcpServers: { a: await upstream.listen() }, logLevel: "debug" },
        {
          folder: stage.folder,
          dist: stage.options.dist,
          onStart: (child) => child.process.stdout.on("data", (text) => (log += text)),
        },
      );
      stage.defer(() => gateway.child.stop("SIGKILL"));
      const { stdout } = (await gateway.start()).child.process;
      await waitFor("the gateway to be ready", () => log.includes("ready"));
      stdout.pause();
      const host = new Client(`${gateway.url}/a`, agent, "modern", CALLERS[0]!);
      const call = async (): Promise<unknown> => served(await host.call({}, name));
      await times((size + PIPE_BYTES) / KIB, call);
      stdout.resume();
      await waitFor("the loss to be reported", () => call().then(() => log.includes("not being read")));
      const kept = log.indexOf("not being read");
      assert(kept >= size && kept <= size + PIPE_BYTES, `${kept} bytes were kept`);
    },
  },
];
