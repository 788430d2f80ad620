import { expect, test } from "vitest";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas } from "./support.js";

test("replicas that disagree on who shares a connection do not serve each other's calls", async () => {
  const upstream = await startUpstream("legacy");
  const up = { ...upstream.config, isolation: "shared" };
  const { replicas, settings, urls } = await startReplicas({ mcpServers: { up } }, 2);
  const [alice, bob] = await Promise.all([
    connect(urls[0]!, "modern", { key: "alice-key" }),
    connect(urls[1]!, "modern", { key: "bob-key" }),
  ]);
  await alice.call("up__echo");
  replicas[0]!.reconfigure({ ...settings, mcpServers: { up: { ...up, isolation: "caller" } } });
  const earlier = upstream.requests("tools/call").length;
  await bob.call("up__echo");
  await (await connect(urls[1]!, "modern", { key: "carol-key" })).call("up__echo");
  await alice.call("up__echo");
  const [his, carols, hers] = upstream
    .requests("tools/call")
    .slice(earlier)
    .map(({ client }) => upstream.clients.indexOf(client));
  expect(carols).toBe(his);
  expect(hers).not.toBe(his);
});
