// Takes an installed command from a host's config file to a tool call and the console, in the current folder.
// Then it uses each part that is loaded late or from a file of its own, which a package or a bundle can lose.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const [command] = process.argv.slice(2);
const env = { PATH: process.env.PATH, HOME: process.cwd() };
const run = async (...args) =>
  (await promisify(execFile)(command, args, { env, maxBuffer: Infinity })).stdout;

/** Fetches a page, and whatever it and its scripts name. Returns the URLs. */
async function crawl(page) {
  const urls = new Set([page]);
  for (const url of urls) {
    const response = await fetch(url);
    assert.equal(response.status, 200, url);
    for (const [, path] of (await response.text()).matchAll(/"([./][^"\s]*\.(?:js|css))"/g))
      urls.add(new URL(path, url).href);
  }
  return [...urls];
}

async function addressIn(log) {
  for await (const line of createInterface({ input: log })) {
    const [address] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (address) return address;
  }
  throw new Error("the gateway ended before it listened");
}

/** An API with one operation, whose answer is long enough to be searched on a worker thread. */
async function startApi() {
  const api = createServer((_request, response) =>
    response.setHeader("content-type", "text/plain").end(`${"word ".repeat(20_000)}4111 1111 1111 1111`),
  );
  await once(api.listen(0, "127.0.0.1").unref(), "listening");
  writeFileSync(
    "api.yaml",
    "openapi: 3.1.0\ninfo: { title: Notes, version: '1' }\npaths:\n  /note:\n    get: { operationId: note }\n",
  );
  return { openapi: "api.yaml", url: `http://127.0.0.1:${api.address().port}` };
}

/** The server, confined, with the variable CONFIG saying whether it could read the gateway's config. */
function confined(server) {
  mkdirSync("probe");
  writeFileSync(
    "probe/probe.cjs",
    `try { require("fs").readFileSync(${JSON.stringify(resolve("gateway.config.json"))}); process.env.CONFIG = "read"; }
    catch (error) { process.env.CONFIG = error.code; }`,
  );
  return { command: "node", args: ["--require", resolve("probe/probe.cjs"), server], sandbox: true };
}

const server = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"));
writeFileSync(".mcp.json", JSON.stringify({ mcpServers: { demo: { command: "node", args: [server] } } }));
await run("init");
const config = JSON.parse(readFileSync("gateway.config.json", "utf8"));
assert.equal(readFileSync(config.$schema, "utf8"), await run("schema"));

// Asked of the checkout, so that a package whose koffi does not load fails instead of being excused.
const { landlockAbi } = await import("../dist/sandbox/support.js");
const canConfine = typeof landlockAbi() === "number";
if (!canConfine) console.log(`Confinement is left out: ${landlockAbi()}`);
writeFileSync(
  "gateway.config.json",
  JSON.stringify({
    mcpServers: {
      ...config.mcpServers,
      api: await startApi(),
      ...(canConfine && { confined: confined(server) }),
    },
    views: { lean: { search: true, scripts: true } },
    guards: [
      { on: ["demo/echo"], when: "args.message.matches('^drop')", action: "deny", message: "Not that" },
      { on: ["api/*"], action: "redact", find: ["cards"] },
    ],
  }),
);

const gateway = spawn(command, ["serve", "--port", "0"], {
  env,
  stdio: ["ignore", "pipe", "inherit"],
  timeout: 120_000,
});
const ended = once(gateway, "exit");
try {
  const url = await addressIn(gateway.stdout);
  gateway.stdout.resume();
  const call = (...args) => run("call", ...args, "--url", url);
  const callLean = (...args) => run("call", ...args, "--url", `${url}/mcp/lean`);
  assert.equal(await call("demo__echo", "message=hello"), "Echo: hello\n");
  const fetched = await crawl(`${url}/admin`);
  for (const ending of [".css", "/console.js", "/api.js"])
    assert.ok(
      fetched.some((each) => each.endsWith(ending)),
      `the console loads no ${ending}`,
    );

  // Only the WordNet table knows that a sum is an amount.
  assert.match(await callLean("search_tools", "query=amount"), /demo__get-sum/);
  // QuickJS, on a thread of its own
  const code = 'return (await call("demo__echo", { message: `${6 * 7}` })).text';
  assert.equal(await callLean("run_script", `code=${code}`), "Echo: 42\n");
  // CEL and RE2
  await assert.rejects(call("demo__echo", "message=drop it"), { stdout: /Not that/ });
  // One worker converts the description, and another redacts.
  assert.match(await call("api__note"), /^word .* \[redacted[^\]]*\]\n$/i);
  // A worker scans a message of over 4 MiB.
  const message = "x".repeat(5 << 20);
  const large = await fetch(`${url}/mcp/demo`, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "get-sum", arguments: { a: 1, b: 2, message } },
    }),
  });
  assert.match(await large.text(), /is 3/);
  // koffi, and the launcher
  if (canConfine) assert.equal(JSON.parse(await call("confined__get-env")).CONFIG, "EACCES");
} finally {
  gateway.kill();
}
assert.deepEqual(await ended, [0, null]);
await run("backup", "backup.tar.gz");
