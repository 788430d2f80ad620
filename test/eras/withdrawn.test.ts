import { describe, expect, test } from "vitest";
import { at, startReplicas } from "../replicas/support.js";
import { heard, type Exchange } from "../kit/raw-host.js";
import type { Client } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { CAPABLE, form, questionOn, stage } from "./support.js";

function withdraw({ push }: Client): void {
  push!({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: "outside" } });
}

/** Asks a question, lets `end` happen, and gives its id with those that the host is told to drop. */
async function cancelledBy(end: (client: Client) => void, client: Client, stream: Exchange) {
  client.push!({ jsonrpc: "2.0", id: "outside", ...form() });
  const { id } = await questionOn(stream);
  end(client);
  await until(() => expect(heard(stream, "cancelled")).not.toEqual([]));
  return { id, cancelled: heard(stream, "cancelled").map(({ params }) => params.requestId) };
}

describe("a question from outside any call is cancelled at the host", () => {
  test.each([
    ["http", "withdraws it", withdraw],
    ["sse", "withdraws it", withdraw],
    ["stdio", "withdraws it", withdraw],
    ["stdio", "exits", (client: Client) => client.drop()],
  ] as const)("when a server on %s %s", async (transport, _, end) => {
    const { upstream, join } = await stage({ era: "legacy", transport });
    const host = await join("legacy");
    const stream = await host.listen();
    await host.call("up__echo");
    const { id, cancelled } = await cancelledBy(end, upstream.requests("tools/call")[0]!.client, stream);
    expect(cancelled).toEqual([id]);
  });

  test("when the host's stream is on another replica", async () => {
    const up = await startUpstream("legacy");
    const { host, urls } = await startReplicas({ mcpServers: { up: up.config } }, 2);
    const alice = await host("legacy", "alice", CAPABLE);
    await at(urls[0]!, alice).call("up__echo");
    const stream = await at(urls[1]!, alice).listen();
    const { id, cancelled } = await cancelledBy(withdraw, up.requests("tools/call")[0]!.client, stream);
    expect(cancelled).toEqual([id]);
  });
});
