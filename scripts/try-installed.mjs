// Takes an installed command from a host's config file to a tool call and the console, in the current folder.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const [command] = process.argv.slice(2);
const env = { PATH: process.env.PATH, HOME: process.cwd() };
const run = (...args) => execFileSync(command, args, { env, encoding: "utf8" });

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

const server = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"));
writeFileSync(".mcp.json", JSON.stringify({ mcpServers: { demo: { command: "node", args: [server] } } }));
run("init");
const config = JSON.parse(readFileSync("gateway.config.json", "utf8"));
assert.equal(readFileSync(config.$schema, "utf8"), run("schema"));
writeFileSync("gateway.config.json", JSON.stringify({ ...config, views: { lean: { search: true } } }));

const gateway = spawn(command, ["serve", "--port", "0"], {
  env,
  stdio: ["ignore", "pipe", "inherit"],
  timeout: 60_000,
});
const ended = once(gateway, "exit");
try {
  const url = await addressIn(gateway.stdout);
  gateway.stdout.resume();
  assert.equal(run("call", "demo__echo", "message=hello", "--url", url), "Echo: hello\n");
  // Only the WordNet table knows that a sum is an amount.
  assert.match(run("call", "search_tools", "query=amount", "--url", `${url}/mcp/lean`), /demo__get-sum/);
  const fetched = await crawl(`${url}/admin`);
  for (const ending of [".css", "/console.js", "/api.js"])
    assert.ok(
      fetched.some((each) => each.endsWith(ending)),
      `the console loads no ${ending}`,
    );
} finally {
  gateway.kill();
}
assert.deepEqual(await ended, [0, null]);
