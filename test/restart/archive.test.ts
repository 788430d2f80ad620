import { expect, onTestFinished, test, vi } from "vitest";
import { Archive } from "../../src/catalog/archive.js";
import { DESCRIPTION_CODEC } from "../../src/catalog/loaders.js";
import { Json } from "../../src/json/json.js";
import { openStore } from "../../src/store/open.js";
import { Sealer } from "../../src/store/sealer.js";
import { StoreUnavailable } from "../../src/store/store.js";
import { createLog } from "../../src/telemetry/log.js";
import { FakeClock } from "../kit/fake-clock.js";
import { tempFolder } from "../kit/gateway.js";
import { NEVER } from "../kit/scripted-server.js";

async function withOneRecord() {
  const clock = new FakeClock();
  const log = createLog({ level: "error", stream: process.stderr, redact: (text) => text });
  const store = await openStore({ dataDir: tempFolder(), url: undefined, clock, log });
  onTestFinished(() => store.close());
  const set = vi.spyOn(store, "set");
  const open = (secret = "one") =>
    new Archive("up", DESCRIPTION_CODEC, { store, clock, sealer: new Sealer(secret) });
  open().keep(0, Json.of({ instructions: "Be brief." }));
  await set.mock.results[0]!.value;
  return { clock, store, set, open };
}

test("a value is written only when it changes", async () => {
  const { set, open } = await withOneRecord();
  const archive = open();
  const [[profile, value]] = (await archive.restore()) as [[number, Json]];
  archive.keep(profile, value);
  expect(set).toHaveBeenCalledTimes(1);
  archive.keep(profile, Json.EMPTY);
  expect(set).toHaveBeenCalledTimes(2);
});

test("another secret, a store that fails and a store that hangs all give nothing", async () => {
  const { clock, store, open } = await withOneRecord();
  expect(await open("two").restore()).toEqual([]);
  vi.spyOn(store, "get").mockRejectedValueOnce(new StoreUnavailable()).mockReturnValueOnce(NEVER);
  expect(await open().restore()).toEqual([]);
  const restoring = open().restore();
  await clock.advance(1000);
  expect(await restoring).toEqual([]);
  expect(await open().restore()).toHaveLength(1);
});
