import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { needsFeature } from "../kit/programs.js";
import { evaluator, folderWith, processOf } from "./support.js";

// A newer kernel enforces what an older one would, if it is asked for no more.
vi.mock(import("../../src/sandbox/support.js"), async (original) => {
  const real = await original();
  return { ...real, landlockAbi: () => (typeof real.landlockAbi() === "number" ? 6 : real.landlockAbi()) };
});

test("where Landlock does not cover Unix sockets, a closed network still does", async () => {
  needsFeature("Landlock");
  const at = folderWith();
  const listener = createServer((socket) => socket.destroy()).listen(at("engine.sock"));
  onTestFinished(() => void listener.close());
  await once(listener, "listening");
  const mcpServers = { s: evaluator({ sandbox: { network: false } }), open: evaluator() };
  const { url, file } = await runGateway({ auth: AUTH, mcpServers });
  const [closed, open] = [await processOf(url, "alice"), await processOf(url, "alice", "open")];
  const connect = `await once(net.connect("${at("engine.sock")}").on("error", () => {}), "connect")`;
  expect([await closed.run(connect), await open.run(connect)]).toEqual(["EACCES", "done"]);
  expect(await closed.run(`return String(child.execSync("echo pipes work"))`)).toBe("pipes work\n");
  expect(await open.read(file)).toBe("EACCES");
});
