import { describe, expect, test } from "vitest";
import { connect, ERAS } from "../kit/raw-host.js";
import { setUp } from "./support.js";

/** Adds members until it has that many. They come first, so that the id of an envelope is at its end. */
function widened(holder: object, count: number): any {
  const added = Array.from({ length: count - Object.keys(holder).length }, (_, index) => [`é${index}`, 0]);
  return { ...Object.fromEntries(added), ...holder };
}

const LEVELS: Record<string, (message: any, count: number) => object> = {
  "a message": ({ id, ...rest }, count) => ({ ...widened(rest, count - 1), id }),
  '"params"': (message, count) => ({ ...message, params: widened(message.params, count) }),
  '"_meta"': ({ params, ...rest }, count) => ({
    ...rest,
    params: { ...params, _meta: widened(params._meta ?? {}, count) },
  }),
};

describe.each(ERAS)("for a %s host", (era) => {
  test.each(Object.entries(LEVELS))("%s may have 1,000 members, and no more", async (level, widen) => {
    const { url, upstream } = await setUp();
    const host = await connect(url, era);
    const post = (count: number) =>
      host.post(widen(host.message("tools/call", { name: "up__echo" }, 7), count)).ended;

    expect((await post(1000)).messages[0]).toHaveProperty("result");
    const message = `Invalid request: ${level} may have at most 1000 members`;
    for (const count of [1001, 50_000]) {
      const { status, messages } = await post(count);
      expect([status, messages]).toEqual([
        400,
        [{ jsonrpc: "2.0", id: 7, error: { code: -32600, message } }],
      ]);
    }
    expect(upstream.requests("tools/call")).toHaveLength(1);
  });

  test("a tool's arguments may have any number of members", async () => {
    const { url, upstream } = await setUp();
    await (await connect(url, era)).call("up__echo", widened({}, 5000));
    expect(Object.keys(upstream.requests("tools/call")[0]!.params.arguments)).toHaveLength(5000);
  });
});

test("in a batch, only the message with too many members is refused", async () => {
  const host = await connect((await setUp()).url, "legacy", { version: "2025-03-26" });
  const batch = [LEVELS["a message"]!(host.message("ping", {}, 1), 1001), host.message("ping", {}, 2)];
  const { messages } = await host.post(batch).ended;
  expect(messages.toSorted((a, b) => a.id - b.id)).toMatchObject([
    { id: 1, error: { code: -32600 } },
    { id: 2, result: {} },
  ]);
});
