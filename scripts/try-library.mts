// Uses the installed package as a library. check-install copies it there, type-checks it and runs it.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { createGateway, type Layer } from "mcp-manifold";

const mine: Layer = async (call, next) => {
  // @ts-expect-error Only args can be changed. This also shows that the types are not "any".
  if (call.args.rename) call.name = "other";
  const outcome = await next({ ...call, args: { message: `${call.server} ${call.name}` } });
  return outcome.kind === "complete" ? outcome : { kind: "refused", message: outcome.kind };
};

const mcpServers = { demo: { command: process.execPath, args: [process.argv[2]] } };
const gateway = await createGateway({
  config: { mcpServers, dataDir: "data", logLevel: "error" },
  layers: [mine],
});
const server = http.createServer(gateway.handler).listen(0, "127.0.0.1");
await once(server, "listening");
const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`, {
  method: "POST",
  headers: { "content-type": "application/json", accept: "application/json" },
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "demo__echo" } }),
});
assert.match(await response.text(), /Echo: demo echo/);
await gateway.close();
server.close();
