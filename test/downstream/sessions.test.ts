import { expect, test } from "vitest";
import { FakeClock, MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, exchange, heard, type RawHost } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { setUp } from "./support.js";

const A = "up+file:///a";

async function statusOf(host: RawHost, method: string, changes: object = {}): Promise<number> {
  const body = method === "POST" ? JSON.stringify(host.message("ping")) : undefined;
  return (await exchange(host.url, { method, body, headers: { ...host.headers(), ...changes } }).opened)
    .status;
}

test.each([
  ["2024-11-05", "2024-11-05"],
  ["2025-06-18", "2025-06-18"],
  ["2099-01-01", "2025-11-25"],
])("initialize with %s agrees on %s", async (version, protocolVersion) => {
  const host = await connect((await setUp()).url, "legacy", { version });
  expect(host.greeting).toMatchObject({ protocolVersion, serverInfo: { name: "mcp-manifold" } });
  expect(host.sessionId).toMatch(/^[!-~]+$/);
});

test.each(["POST", "GET", "DELETE"])(
  "%s needs the caller's own id, unaltered, where it was given",
  async (method) => {
    const { url } = await setUp({ auth: AUTH });
    const alice = await connect(url, "legacy", { key: "alice-key" });
    const elsewhere = await connect(`${url}/up`, "legacy", { key: "alice-key" });
    const id = alice.sessionId!;

    expect(await statusOf(alice, method, { authorization: "Bearer bob-key" })).toBe(404);
    expect(await statusOf(alice, method, { authorization: undefined })).toBe(401);
    for (const other of [elsewhere.sessionId, id.slice(0, -2), `${id}=`, "made-up"]) {
      expect(await statusOf(alice, method, { "mcp-session-id": other })).toBe(404);
    }
    expect(await statusOf(alice, method, { "mcp-session-id": undefined })).toBe(
      method === "POST" ? 200 : 405,
    );
    expect(await statusOf(alice, method, { "mcp-protocol-version": "1999-01-01" })).toBe(400);
    expect(await statusOf(alice, method)).toBe(200);
  },
);

test("an id outlives a restart with the same dataDir, and its host is told to list again", async () => {
  const { url, gateway, config } = await setUp({ auth: AUTH });
  const host = await connect(url, "legacy", { key: "alice-key" });
  await gateway.stop();

  host.url = (await runGateway(config)).url;
  expect(await statusOf(host, "POST")).toBe(404);
  host.url = (await runGateway(config, { folder: gateway.folder })).url;
  expect(await statusOf(host, "POST", { authorization: "Bearer bob-key" })).toBe(404);
  expect(await host.toolNames()).toContain("up__echo");
  const stream = await host.listen();
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
});

test("DELETE ends a session's calls, streams and subscriptions, for good", async () => {
  const { url, upstream, held } = await setUp();
  const host = await connect(url, "legacy");
  const stream = await host.listen([A]);
  const call = host.start("tools/call", { name: "up__hold" });
  await until(() => expect(held).toHaveLength(1));

  expect(await statusOf(host, "DELETE")).toBe(200);
  await Promise.all([stream.ended, call.ended]);
  await until(() => expect([held[0]!.call.cancelled, upstream.subscribers("file:///a")]).toEqual([true, 0]));
  for (const method of ["POST", "GET", "DELETE"]) expect(await statusOf(host, method)).toBe(404);
});

test.each(["DELETE", "idleness"])("%s frees a session's own process", async (how) => {
  const upstream = await startUpstream("legacy", "stdio");
  const clock = new FakeClock();
  const { url } = await runGateway(
    { mcpServers: { up: { ...upstream.config, isolation: "session" } } },
    { clock },
  );
  const host = await connect(url, "legacy");
  await host.result("resources/subscribe", { uri: A });
  await host.call("up__echo");
  const { client } = upstream.requests("tools/call")[0]!;

  if (how === "DELETE") await statusOf(host, "DELETE");
  else for (let minutes = 0; minutes < 120; minutes++) await clock.advance(MINUTE);
  await until(() => expect(client.closed).toBe(true));
  expect(await statusOf(host, "POST")).toBe(how === "DELETE" ? 404 : 200);
});

test("idleness is counted from the end of a long call, and never while a stream is open", async () => {
  const { url, upstream, held, clock } = await setUp({
    defaults: { timeoutMs: 50 * MINUTE, maxTimeoutMs: 50 * MINUTE },
  });
  const [caller, listener, idler] = [
    await connect(url, "legacy"),
    await connect(url, "legacy"),
    await connect(url, "legacy"),
  ];
  await caller.result("resources/subscribe", { uri: A });
  await listener.listen(["up+file:///b"]);
  await idler.result("resources/subscribe", { uri: "up+file:///c" });
  const call = caller.call("up__hold");
  await until(() => expect(held).toHaveLength(1));
  await clock.advance(40 * MINUTE);
  held[0]!.answer("done");
  await call;
  await clock.advance(2 * MINUTE);

  await listener.call("up__echo");
  await until(() =>
    expect(["a", "b", "c"].map((name) => upstream.subscribers(`file:///${name}`))).toEqual([1, 1, 0]),
  );
  expect(await idler.toolNames()).toContain("up__echo");
});

test("what is announced while no stream is open comes once on the next, however much there is", async () => {
  const { url, upstream } = await setUp();
  const [host, witness] = [await connect(url, "legacy"), await connect(url, "legacy")];
  const seen = await witness.listen(["up+file:///dir/", A]);
  for (const uri of ["up+file:///dir/", A]) await host.result("resources/subscribe", { uri });
  const [folder] = upstream.listens.filter(({ raw }) => raw.includes("file:///dir/")).slice(-1);
  const _meta = { "io.modelcontextprotocol/subscriptionId": folder!.message.id };
  for (let n = 0; n < 300; n++) folder!.notify("resources/updated", { uri: `file:///dir/${n % 150}`, _meta });
  upstream.update("file:///a");
  await until(() => expect(heard(seen, "resources/updated")).toHaveLength(301));
  upstream.announce("tools");
  await until(() => expect(heard(seen, "tools/list_changed")).toHaveLength(1));
  await host.result("resources/unsubscribe", { uri: A });

  const stream = await host.listen();
  upstream.announce("prompts");
  await until(() => expect(heard(stream, "prompts/list_changed")).toHaveLength(1));
  expect(heard(stream, "tools/list_changed")).toHaveLength(1);
  expect(heard(stream, "resources/updated")).toHaveLength(150);
});

test("of several streams, one carries each message, and a fifth ends the first", async () => {
  const { url, upstream } = await setUp();
  const host = await connect(url, "legacy");
  const streams = [await host.listen([A])];
  while (streams.length < 5) streams.push(await host.listen());
  await streams[0]!.ended;
  upstream.update("file:///a");
  await until(() => expect(heard(streams[4]!, "resources/updated")).toHaveLength(1));

  await statusOf(host, "DELETE");
  await Promise.all(streams.map((stream) => stream.ended));
  expect(streams.flatMap((stream) => heard(stream, "resources/updated"))).toHaveLength(1);
});

test("a subscription that the upstream has not confirmed is answered when the gateway stops", async () => {
  const { url, upstream, gateway } = await setUp();
  upstream.handlers["subscriptions/listen"] = () => NEVER;
  const answer = (await connect(url, "legacy")).request("resources/subscribe", { uri: A });
  await until(() => expect(upstream.subscribers("file:///a")).toBe(1));
  await gateway.stop({ drain: false });
  expect((await answer).error.message).toContain("shutting down");
});
