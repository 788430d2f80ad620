// An upstream's process: node upstream-main.js SETTINGS_AS_JSON
import { existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { echo, PUBLIC, question } from "../kit/messages.js";
import { Context, NEVER, text, tool, type Write } from "../kit/scripted-server.js";
import { serialise, Upstream } from "../kit/upstream.js";
import type { Fault, Settings } from "./upstream.js";

/** Of each of three kinds, per call and poll. */
const FLOOD_NOTICES = 10;
const FREEZE_MS = 60_000;
const POLL_MS = 20;

const { name, era, port, journal, faultFile }: Settings = JSON.parse(process.argv[2]!);
const journalFile = journal ? openSync(journal, "a") : undefined;
const running = new Set<Context>();

function freeze(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

async function call(context: Context): Promise<object> {
  const { name: called, arguments: args, inputResponses } = context.params;
  const { query, workMs, mischief } = args;
  if (mischief === "freeze") freeze(FREEZE_MS);
  if (mischief) return NEVER;
  const asked = question(query);
  if (called === "ask" && era === "modern" && !inputResponses)
    return { resultType: "input_required", inputRequests: { word: asked } };

  if (journalFile !== undefined) writeSync(journalFile, `${query}\n`);
  if (workMs) {
    running.add(context);
    await delay(workMs);
    running.delete(context);
  }
  const answer =
    called === "ask" &&
    (inputResponses?.word ?? (await context.ask(asked.method, asked.params, query)).result);
  // Which version of the gateway's config the call came under.
  const revision = context.headers["x-revision"] ?? process.env.REVISION;
  return {
    ...text(echo(name, called, answer ? answer.content?.word : query)),
    structuredContent: { revision },
  };
}

/** Progress and logs name their call, so a host can tell if it is sent another's. */
function flood(context: Context): void {
  const { arguments: args, _meta } = context.params;
  for (let count = 0; count < FLOOD_NOTICES; count++) {
    context.notify("progress", {
      progressToken: _meta?.progressToken,
      progress: performance.now(),
      message: args.query,
    });
    context.notify("message", { level: "error", data: args.query });
    context.notify("tools/list_changed");
  }
  context.write({ jsonrpc: "2.0", id: "never-asked", result: {} });
  if (port !== undefined) return;
  context.write("not JSON");
  process.stderr.write("noise\n".repeat(FLOOD_NOTICES));
}

function obeyFault(file: string): void {
  if (!existsSync(file)) return;
  const { kind, until }: Fault = JSON.parse(readFileSync(file, "utf8"));
  const leftMs = until - Date.now();
  if (leftMs <= 0) return;
  if (kind === "kill") process.kill(process.pid, "SIGKILL");
  else if (kind === "hang") freeze(leftMs);
  else running.forEach(flood);
}

const server = new Upstream(era, "http", { isUnderLoad: true });
server.tools = [tool("echo"), tool("ask")];
server.capabilities = { tools: {} };
server.hints = PUBLIC;
server.handlers["tools/call"] = call;
server.intercept = (_request, response, message) =>
  message?.params?.arguments?.mischief === "break" && Boolean(response.writeHead(500).end());
if (faultFile) setInterval(obeyFault, POLL_MS, faultFile).unref();

if (port === undefined) {
  const client = server.addClient();
  const write: Write = (message) => void process.stdout.write(`${serialise(message)}\n`);
  createInterface({ input: process.stdin }).on("line", (line) => {
    void server.receive(new Context(server, client, line, write)).then((answer) => answer && write(answer));
  });
} else {
  server.port = port;
  await server.start();
  console.log("listening");
}
