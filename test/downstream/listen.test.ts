import { expect, test } from "vitest";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { setUp, stall, streamRequest } from "./support.js";

const A = "up+file:///a";
const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
const _meta = { "io.modelcontextprotocol/subscriptionId": "s" };

async function listen(url: string, notifications: unknown) {
  const host = await connect(url, "modern");
  return host.post(host.message("subscriptions/listen", { notifications }, "s")).opened;
}

test("the acknowledgement names what was agreed, and only that follows", async () => {
  const { url, upstream } = await setUp();
  const witness = await (await connect(url, "modern")).listen();
  const stream = await listen(url, {
    promptsListChanged: true,
    toolsListChanged: false,
    resourceSubscriptions: [A, A],
  });
  await until(() => expect(stream.messages).toHaveLength(1));
  upstream.announce("tools");
  await until(() => expect(heard(witness, "tools/list_changed")).toHaveLength(1));
  upstream.announce("prompts");
  await until(() => expect(stream.messages).toHaveLength(2));
  upstream.update("file:///a");
  await until(() => expect(stream.messages).toHaveLength(3));

  expect(stream.messages.map(({ method, params }) => [method, params])).toEqual([
    [ACKNOWLEDGED, { _meta, notifications: { promptsListChanged: true, resourceSubscriptions: [A] } }],
    ["notifications/prompts/list_changed", { _meta }],
    ["notifications/resources/updated", { _meta, uri: A }],
  ]);
});

test("a change waits for the acknowledgement, which leaves out what the upstream never agreed to", async () => {
  const { url, upstream, clock } = await setUp();
  const witness = await (await connect(url, "modern")).listen();
  await until(() => expect(upstream.listens).toHaveLength(1));
  upstream.handlers["subscriptions/listen"] = () => NEVER;
  const stream = await listen(url, { toolsListChanged: true, resourceSubscriptions: [A] });
  upstream.announce("tools");
  await until(() => expect(heard(witness, "tools/list_changed")).not.toEqual([]));
  await clock.advance(10_000);

  await until(() =>
    expect(stream.messages.slice(0, 2)).toMatchObject([
      { method: ACKNOWLEDGED, params: { notifications: { resourceSubscriptions: [] } } },
      { method: "notifications/tools/list_changed" },
    ]),
  );
});

test.each(["before", "after"])(
  "stopping %s the upstream agrees gives the acknowledgement, then a result",
  async (when) => {
    const { url, upstream, gateway } = await setUp();
    if (when === "before") upstream.handlers["subscriptions/listen"] = () => NEVER;
    const stream = await listen(url, { resourceSubscriptions: [A] });
    if (when === "after") await until(() => expect(stream.messages).toHaveLength(1));
    await gateway.stop();

    expect((await stream.ended).messages).toMatchObject([
      { method: ACKNOWLEDGED },
      { id: "s", result: { resultType: "complete", _meta } },
    ]);
  },
);

test.each([[undefined], [[]], [{ resourceSubscriptions: A }], [{ resourceSubscriptions: [1] }]])(
  "the filter %j is refused",
  async (filter) => {
    const stream = await listen((await setUp()).url, filter);
    expect((await stream.ended).messages).toMatchObject([{ id: "s", error: { code: -32602 } }]);
  },
);

test("streams that were pipelined on one connection are all freed when it closes", async () => {
  const { url, upstream, gateway, clock } = await setUp();
  const host = await connect(url, "modern");
  const socket = await stall(gateway.port, streamRequest(host, [A]) + streamRequest(host, ["up+file:///b"]));
  const subscribers = () => [upstream.subscribers("file:///a"), upstream.subscribers("file:///b")];
  await until(() => expect(subscribers()).toEqual([1, 1]));
  socket.destroy();
  await until(async () => {
    await clock.advance(10_000);
    expect(subscribers()).toEqual([0, 0]);
  });
});
