import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { createGateway } from "../../src/gateway/gateway.js";
import { writeConfig } from "../kit/gateway.js";
import { ERAS, RawHost, type Era } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const UPDATED = "notifications/resources/updated";
const URIS = ["a", "b", "c", "d"].map((name) => `file:///${name.repeat(700)}`);

/** A host on stdio that watches `URIS`, and is behind with a large answer. Their updates fill twice the limit. */
async function behind(era: Era) {
  const upstream = await startUpstream("legacy", "stdio");
  upstream.addTool("huge", () => text("x".repeat(200_000)));
  const file = writeConfig({ mcpServers: { a: upstream.config }, limits: { maxUnreadBytes: 1500 } });
  const [input, output] = [new PassThrough(), new PassThrough()];
  const gateway = await createGateway(
    { config: file, log: new PassThrough().resume() },
    { stdio: { input, output } },
  );
  onTestFinished(() => gateway.close({ drain: false }));
  const messages: any[] = [];
  const lines = createInterface({ input: output }).on("line", (line) => messages.push(JSON.parse(line)));
  const host = new RawHost("", era, {});
  const send = (method: string, params: object) =>
    input.write(`${JSON.stringify(host.message(method, params, method))}\n`);
  const ask = async (method: string, params: object) => {
    const before = messages.length;
    send(method, params);
    await until(() => expect(messages.length).toBeGreaterThan(before));
  };
  await gateway.discovered;
  const uris = URIS.map((uri) => `a+${uri}`);
  if (era === "modern") await ask("subscriptions/listen", { notifications: { resourceSubscriptions: uris } });
  else {
    const clientInfo = { name: "host", version: "1" };
    await ask("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    for (const uri of uris) await ask("resources/subscribe", { uri });
  }
  lines.pause();
  send("tools/call", { name: "a__huge" });
  await until(() => expect(output.writableLength).toBeGreaterThan(100_000));
  return {
    heard: (method: string) => messages.filter((message) => message.method === method),
    /** Reads on once the gateway has had the updates, which a later ping shows. */
    update: async (updated: string[]) => {
      for (const uri of updated) upstream.update(uri);
      await upstream.requests("resources/subscribe")[0]!.ask("ping");
      lines.resume();
    },
  };
}

test.each(ERAS)("a large answer on stdio costs a %s host no notification", async (era) => {
  const { heard, update } = await behind(era);
  await update(URIS.slice(0, 1));
  await until(() => expect(heard(UPDATED)).toHaveLength(1));
});

test("a modern host on stdio that falls too far behind is told that its stream has ended", async () => {
  const { heard, update } = await behind("modern");
  await update(URIS);
  await until(() =>
    expect(heard("notifications/cancelled")).toMatchObject([
      { params: { requestId: "subscriptions/listen" } },
    ]),
  );
});

test("a legacy host on stdio that falls too far behind hears what it missed when it reads on", async () => {
  const { heard, update } = await behind("legacy");
  await update(URIS);
  await until(() => expect(heard(UPDATED)).toHaveLength(URIS.length));
});
