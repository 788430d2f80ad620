import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import request from "supertest";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ChangeLists } from "../../src/pins/change-lists.js";
import { DefinitionStore } from "../../src/pins/definition-store.js";
import { systemClock } from "../../src/util/clock.js";
import { Pacer } from "../../src/resilience/pacer.js";
import { EmbeddedStore } from "../../src/store/embedded/embedded-store.js";
import { openStore } from "../../src/store/open.js";
import { StoreUnavailable } from "../../src/store/store.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { runWithRecord } from "./support.js";

test("a poll that finds nothing new reads one key for each server, and sees an approval", async () => {
  const up = Object.assign(await startUpstream("modern"), { tools: [tool("a")] });
  const { url, approveAll } = await runWithRecord({ mcpServers: { up: { ...up.config, pin: true } } });
  const poll = async (): Promise<unknown> =>
    (await request(new URL(url).origin).get("/admin/api/changes")).body;
  expect(await poll()).toMatchObject({ total: 1, pending: 1 });
  const get = vi.spyOn(EmbeddedStore.prototype, "get");
  onTestFinished(() => get.mockRestore());
  expect(await poll()).toMatchObject({ total: 1, pending: 1 });
  expect(get.mock.calls.filter(([key]) => key.startsWith("definitions:"))).toHaveLength(1);
  await approveAll();
  expect(await poll()).toMatchObject({ total: 1, pending: 0 });
});

describe.each(["embedded", "redis"])("between two processes on the %s store", (kind) => {
  /** They share nothing but the store, so no message tells the reader of an edit. */
  async function pair() {
    const dataDir = mkdtempSync(join(tmpdir(), "manifold-pins-"));
    onTestFinished(() => rmSync(dataDir, { recursive: true }));
    const redis = kind === "redis" ? await startRedis() : undefined;
    onTestFinished(() => redis?.close());
    const store = await openStore({ dataDir, url: redis?.url, clock: systemClock, log: recordingLog() });
    onTestFinished(() => store.close());
    const [reader, writer] = [
      new DefinitionStore("up", store, new Pacer()),
      new DefinitionStore("up", store, new Pacer()),
    ];
    const lists = new ChangeLists();
    const sighting = { audience: "all", isOwn: false, isPinned: true, at: 1 };
    return {
      store,
      waiting: async () => (await lists.of("up", reader)).pending.map(({ digest }) => digest),
      /** Gives the tools of the first two pages that digest. */
      list: (digest: string) =>
        writer.edit((page, index) => {
          if (index < 2)
            page.record(new Map([[`${index}`, { digest, wording: () => digest }]]), sighting, false);
        }),
    };
  }

  test("each edit is seen at once", async () => {
    const { waiting, list } = await pair();
    expect(await waiting()).toEqual([]);
    for (const digest of ["one", "two", "one"]) {
      await list(digest);
      expect(await waiting()).toEqual([digest, digest]);
    }
  });

  test("an edit that broke off is seen as far as it got, and the next makes polls cheap again", async () => {
    const { store, waiting, list } = await pair();
    await list("one");
    await waiting();
    const set = store.set.bind(store);
    const failing = vi.spyOn(store, "set").mockImplementation(async (key, value) => {
      if (key.endsWith(":1")) throw new StoreUnavailable("lost");
      await waiting();
      await set(key, value);
    });
    await expect(list("two")).rejects.toThrow("lost");
    failing.mockRestore();
    expect(await waiting()).toEqual(["two", "one"]);
    expect(await new DefinitionStore("up", store, new Pacer()).edit(() => {})).toBe(false);
    await waiting();
    const get = vi.spyOn(store, "get");
    expect(await waiting()).toEqual(["two", "one"]);
    expect(get).toHaveBeenCalledTimes(1);
  });
});
