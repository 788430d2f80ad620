import { describe, expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { setUp } from "./support.js";

describe.each(ERAS)("calls of a %s host", (era) => {
  test.each(UPSTREAMS)("equal ids and tokens stay apart on a $era $transport upstream", async (kind) => {
    const upstream = await startUpstream(kind.era, kind.transport);
    const waiting: (() => void)[] = [];
    upstream.addTool("work", async (call) => {
      await new Promise<void>((resolve) => waiting.push(resolve));
      call.progress(call.params.arguments.n);
      return text(call.params.arguments.n);
    });
    const { url } = await runGateway({ mcpServers: { up: upstream.config } });
    const [one, two] = [await connect(url, era), await connect(url, era)];
    const plan = [
      [one, 1],
      [two, 1],
      [one, 1],
      [one, "1"],
      [one, 0],
    ] as const;
    const calls = plan.map(([host, id], n) =>
      host.post(
        host.message("tools/call", { name: "up__work", arguments: { n }, _meta: { progressToken: id } }, id),
      ),
    );
    await until(() => expect(waiting).toHaveLength(plan.length));
    for (const release of waiting.reverse()) release();

    for (const [n, [, id]] of plan.entries()) {
      expect((await calls[n]!.ended).messages).toMatchObject([
        { params: { progressToken: id, progress: n } },
        { id, result: text(n) },
      ]);
    }
  });

  test("a 64-bit id comes back as it was written", async () => {
    const host = await connect((await setUp()).url, era);
    const message = host.message("tools/call", { name: "up__echo" }, "ID");
    const body = JSON.stringify(message).replace('"ID"', "9007199254740993");
    expect((await host.post(message, { body }).ended).text).toContain('"id":9007199254740993');
  });

  test("a call that reports progress runs for ten minutes, with keep-alives", async () => {
    const { url, held, clock } = await setUp();
    const host = await connect(url, era);
    const call = host.start("tools/call", { name: "up__hold", _meta: { progressToken: 1 } });
    await until(() => expect(held).toHaveLength(1));
    for (let step = 1; step <= 20; step++) {
      await clock.advance(30_000);
      held[0]!.call.progress(step);
      await until(() => expect(heard(call, "progress")).toHaveLength(step));
    }
    held[0]!.answer("done");

    expect((await call.ended).messages.at(-1).result).toMatchObject(text("done"));
    expect(call.headers).toMatchObject({ "content-type": "text/event-stream", "x-accel-buffering": "no" });
    expect(call.text.match(/^:$/gm)!.length).toBeGreaterThanOrEqual(20);
  });

  test("Alice's progress reaches neither Bob's call nor his stream", async () => {
    const { url, held, upstream } = await setUp({ auth: AUTH });
    const [alice, bob] = [
      await connect(url, era, { key: "alice-key" }),
      await connect(url, era, { key: "bob-key" }),
    ];
    const stream = await bob.listen(["up+file:///marker"]);
    const params = { name: "up__hold", _meta: { progressToken: 1 } };
    const hers = alice.start("tools/call", params);
    await until(() => expect(held).toHaveLength(1));
    const his = bob.start("tools/call", params);
    await until(() => expect(held).toHaveLength(2));

    held[0]!.call.progress(1);
    await until(() => expect(heard(hers, "progress")).toHaveLength(1));
    held[1]!.answer("his");
    upstream.update("file:///marker");

    expect((await his.ended).messages).toMatchObject([{ result: text("his") }]);
    await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
    expect(heard(stream, "progress")).toEqual([]);
  });

  test("stopping lets a running call finish, and refuses a new one", async () => {
    const { url, held, gateway } = await setUp();
    const host = await connect(url, era);
    const running = host.call("up__hold");
    await until(() => expect(held).toHaveLength(1));
    const stopped = gateway.stop();

    expect((await host.call("up__echo")).content[0].text).toMatch(/shutting down.*did not run/);
    held[0]!.answer("done");
    expect(await running).toMatchObject(text("done"));
    await stopped;
  });
});

describe("a legacy host", () => {
  test("does not cancel by hanging up", async () => {
    const { url, held } = await setUp();
    const host = await connect(url, "legacy");
    const stream = await host.listen();
    const call = host.start("tools/call", { name: "up__hold", _meta: { progressToken: 1 } });
    await until(() => expect(held).toHaveLength(1));
    call.hangUp();
    await call.ended;
    await host.call("up__echo");

    expect(held[0]!.call.cancelled).toBe(false);
    await host.notify("notifications/cancelled", { requestId: 2 });
    await until(() => expect(held[0]!.call.cancelled).toBe(true));
    expect(stream.messages.filter((message) => "id" in message)).toEqual([]);
  });

  test("cancels only its own request, of that id and type", async () => {
    const { url, held } = await setUp();
    const [one, two] = [await connect(url, "legacy"), await connect(url, "legacy")];
    const calls = (
      [
        [one, 7],
        [one, "7"],
        [two, 7],
      ] as const
    ).map(([host, id]) => host.post(host.message("tools/call", { name: "up__hold" }, id)));
    await until(() => expect(held).toHaveLength(3));
    await one.notify("notifications/cancelled", { requestId: 7 });
    for (const each of held) each.answer("done");

    const ended = await Promise.all(calls.map((call) => call.ended));
    expect(ended.map(({ messages }) => messages.map(({ id }) => id))).toEqual([[], ["7"], [7]]);
  });

  test("has a 2025-03-26 batch served as one", async () => {
    const { url, held } = await setUp();
    const host = await connect(url, "legacy", { version: "2025-03-26" });
    const notice = { jsonrpc: "2.0", method: "notifications/initialized" };
    const batch = [
      host.message("ping", {}, 1),
      notice,
      host.message("tools/call", { name: "up__echo" }, 2),
      3,
    ];

    expect(JSON.parse((await host.post(batch).ended).text)).toMatchObject([
      { id: 1, result: {} },
      { id: 2, result: text({ name: "echo" }) },
      { error: { code: -32600 } },
    ]);
    expect(await host.post([notice]).ended).toMatchObject({ status: 202, text: "" });
    expect((await host.post([]).ended).status).toBe(400);

    const cancelled = host.post([host.message("tools/call", { name: "up__hold" }, 4)]);
    await until(() => expect(held).toHaveLength(1));
    await host.notify("notifications/cancelled", { requestId: 4 });
    expect(await cancelled.ended).toMatchObject({ status: 200, messages: [] });
  });
});
