// A gateway inside an Express program, with one layer of its own.
// After "npm run build", run "node examples/express.mjs" and point a host at the URL that it prints.
import { fileURLToPath } from "node:url";
import express from "express";
import { createGateway } from "mcp-manifold";

const server = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"));

/** @type {import("mcp-manifold").Layer} */
const noPasswords = (call, next) =>
  /password/i.test(JSON.stringify(call.args))
    ? { kind: "refused", message: "Passwords must not be sent to tools" }
    : next(call);

const gateway = await createGateway({
  config: { mcpServers: { demo: { command: process.execPath, args: [server] } } },
  layers: [noPasswords],
});

const app = express();
app.use(gateway.handler);
app.get("/", (_request, response) => void response.send("The program's own page"));
const listener = app.listen(Number(process.env.PORT ?? 8420), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${listener.address().port}/mcp`);
});

process.once("SIGINT", async () => {
  await gateway.close();
  listener.close();
});
