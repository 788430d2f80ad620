import { expect, test } from "vitest";
import { FakeClock, MINUTE } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER, RpcError } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { failureOf, front, LEGACY, MODERN, serve } from "../upstream/support.js";
import { afterWaiting, around } from "./edge.js";

test("a rate limit's window ends after perMs", async () => {
  const [upstream, clock] = [await startUpstream("modern"), new FakeClock()];
  const rateLimits = [{ who: ["*"], on: ["*"], calls: 1, perMs: MINUTE }];
  const { url } = await runGateway({ mcpServers: { up: upstream.config }, rateLimits }, { clock });
  const host = await connect(url, "modern");
  const refusal = async () => failureOf(await host.call("up__echo"))?.code;
  expect([await refusal(), ...(await around(clock, MINUTE, refusal))]).toEqual([
    undefined,
    "rate_limited",
    undefined,
  ]);
});

test("cache.minTtlMs keeps a list for just so long", async () => {
  const { upstream, clock, alice } = await front(MODERN, {
    server: { cache: { minTtlMs: MINUTE } },
    prepare: (each) => (each.hints = { ttlMs: 0, cacheScope: "public" }),
  });
  const fetches = () => alice.toolNames().then(() => upstream.requests("tools/list").length);
  const first = await fetches();
  expect(await around(clock, MINUTE, fetches)).toEqual([first, first + 1]);
});

test.each([
  [19, 0, undefined],
  [20, 9999, "breaker_open"],
  [20, 10_000, undefined],
])("half of %i calls that fail over %i ms give %s", async (calls, ms, code) => {
  const { upstream, clock, alice } = await front(MODERN);
  upstream.intercept = (_request, response, message) =>
    message?.params?.arguments?.fails === true && Boolean(response.writeHead(500).end());
  // The first and the last fail, and ten in all.
  for (let index = 0; index < calls; index++) {
    await alice.call("up__echo", { fails: index === calls - 1 || (index % 2 === 0 && index < 18) });
    if (index === 0) await clock.advance(ms);
  }
  expect(failureOf(await alice.call("up__echo"))?.code).toBe(code);
});

test("a list waits 10 seconds for a server that is starting", async () => {
  const { clock, alice, bob } = await front(MODERN, {
    awaitDiscovery: false,
    prepare: (upstream) => (upstream.handlers["tools/list"] = () => NEVER),
  });
  const later = () => bob.request("prompts/list");
  expect(await afterWaiting(clock, 10_000, () => alice.toolNames(), later)).toEqual([]);
});

test("an address has 5 seconds to answer its probe", async () => {
  const upstreams = [await startUpstream("modern"), await startUpstream("modern")];
  const { clock, gateway, alice } = await serve({ urls: upstreams.map(({ url }) => url) });
  let probes = 0;
  upstreams[0]!.intercept = (_request, response, message) =>
    Boolean(message?.method === "tools/call" ? response.writeHead(500).end() : ++probes);
  await until(async () => expect(failureOf(await alice.call("up__echo"))).toBeDefined());
  await until(() => expect(probes).toBe(1));
  const isDown = () => gateway.logs.some(({ message }) => message.startsWith("unavailable"));
  expect(await around(clock, 5000, isDown)).toEqual([false, true]);
});

test("a retry waits 30 seconds for a visit to a URL to be completed", async () => {
  const visit = { mode: "url", url: "https://example.com/", message: "Sign in", elicitationId: "visit" };
  const { clock, gateway, bob } = await front(LEGACY, {
    prepare: (upstream) =>
      upstream.addTool("ask", () => new RpcError(-32042, "Sign in", { elicitations: [visit] })),
  });
  const host = await connect(gateway.url, "modern", {
    key: "alice-key",
    capabilities: { elicitation: { url: {} } },
  });
  const { inputRequests, requestState } = await host.call("up__ask");
  const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: "accept" } };
  const retry = () => host.result("tools/call", { name: "up__ask", requestState, inputResponses });
  expect(await afterWaiting(clock, 30_000, retry, () => bob.call("up__echo"))).toHaveProperty(
    "inputRequests",
  );
});

test("list_changed goes out again after a quarter of a second", async () => {
  const { upstream, clock, alice } = await front(MODERN);
  const uri = "file:///mark";
  const stream = await alice.listen([`up+${uri}`]);
  let marks = 0;
  const announced = async () => {
    upstream.update(uri);
    marks++;
    await until(() => expect(heard(stream, "resources/updated")).toHaveLength(marks));
    return heard(stream, "tools/list_changed").length;
  };
  upstream.announce("tools");
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
  upstream.announce("tools");
  await announced();
  expect(await around(clock, 250, announced)).toEqual([1, 2]);
});
