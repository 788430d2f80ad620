import { describe, expect, onTestFinished, test, vi } from "vitest";
import { runningGateways } from "../../src/store/presence.js";
import { resealStore } from "../../src/store/reseal.js";
import { Sealer } from "../../src/store/sealer.js";
import { systemClock } from "../../src/util/clock.js";
import { configOf } from "../auth/upstream-rig.js";
import { connectAccount, seenBy, showing } from "../credentials/support.js";
import { FakeClock, HOUR } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder, writeConfig } from "../kit/gateway.js";
import { OAuthHost } from "../kit/oauth-host.js";
import { connect, RawHost } from "../kit/raw-host.js";
import { recordingLog } from "../kit/recording-log.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { signedIn } from "../personal-keys/support.js";
import { command, NEW, OLD, STORE_KINDS, storeIn, urlOf } from "./data-commands.js";

const [old, both, fresh] = [new Sealer(OLD), new Sealer([NEW, OLD]), new Sealer(NEW)];

test("a resealed value needs only the new secret, and is still bound to its purpose and caller", () => {
  const token = both.reseal(old.seal("purpose", "ann", { a: "é" }));
  expect(fresh.open("purpose", "ann", token)).toEqual({ a: "é" });
  expect(fresh.open("purpose", "ben", token)).toBeUndefined();
  expect(fresh.open("other", "ann", token)).toBeUndefined();
  expect(old.open("purpose", "ann", token)).toBeUndefined();

  const again = new Sealer(["a third secret", NEW]).reseal(token);
  expect(again).toHaveLength(token.length);
  expect(new Sealer("a third secret").open("purpose", "ann", again)).toEqual({ a: "é" });
});

test("a resealed value of format 2 opens, as it was first written", () => {
  const stored =
    "Ang1E8NaUKUJUfhcGhLa1voXcqu4XitZFluBK6ab9UcxGHQfCneZmw2Y1_qOXg20aiZ5xNVbd8HM1EjKobqPI4ty0b79P-nf57d1M_LMZzMQkyaUCqI4Kj1dJmtxHA2U";
  expect(fresh.open("purpose", "ann", stored)).toBe("kept");
});

test.each([[[]], [[NEW, "short"]], [7]])("%j is refused as the secret", (secret) => {
  expect(() => configOf({ mcpServers: {}, secret })).toThrow(
    /"secret" is not valid[^]*(16 characters|1 to 8)/,
  );
});

test("values so short that a wrong key can give JSON too are not lost", () => {
  for (let count = 0; count < 500; count++) {
    const token = (count % 2 ? old : fresh).seal("p", "c", 7);
    expect(fresh.open("p", "c", both.stateOf(token) === "old" ? both.reseal(token) : token)).toBe(7);
  }
});

describe.each(STORE_KINDS)("in the %s store", (kind) => {
  test("any sealed entry is resealed with its expiry and quota, and all else is left", async () => {
    const store = await storeIn(tempFolder(), await urlOf(kind));
    const foreign = new Sealer("lost").seal("p", "c", "a value of some length");
    await store.setWithin(
      { owner: "ann", maxBytes: 10_000 },
      "novel:a",
      old.seal("novel", "ann", "kept"),
      HOUR,
    );
    await Promise.all([store.set("plain", '{"a":1}'), store.set("foreign", foreign)]);

    const first = await resealStore(store, both, systemClock);
    expect(first).toMatchObject({ resealed: 1, unreadable: ["foreign"] });
    const entry = (await store.snapshot([])).find(({ key }) => key === "novel:a")!;
    expect(fresh.open("novel", "ann", entry.value)).toBe("kept");
    expect(entry.owner).toBe("ann");
    expect(Math.abs(entry.expiresAt! - Date.now() - HOUR)).toBeLessThan(60_000);
    expect([await store.get("plain"), await store.get("foreign")]).toEqual(['{"a":1}', foreign]);
    expect(await resealStore(store, both, systemClock)).toEqual({ ...first, resealed: 0 });
  });

  test("a write or a deletion during a reseal wins, and an interrupted run is finished by the next", async () => {
    const store = await storeIn(tempFolder(), await urlOf(kind));
    for (const key of ["written", "deleted", "late"]) await store.set(key, old.seal("p", key, "before"));
    const replace = store.replace.bind(store);
    store.replace = async (key, ...rest) => {
      if (key === "written") await store.set(key, both.seal("p", key, "after"));
      if (key === "deleted") await store.delete(key);
      return key === "late" ? false : replace(key, ...rest);
    };
    await expect(resealStore(store, both, systemClock)).rejects.toThrow("still being sealed");
    store.replace = replace;
    expect((await resealStore(store, both, systemClock)).resealed).toBe(1);
    expect(fresh.open("p", "written", (await store.get("written"))!)).toBe("after");
    expect(fresh.open("p", "late", (await store.get("late"))!)).toBe("before");
    expect(await store.get("deleted")).toBeUndefined();
  });
});

test("the generated secret gives way to a configured one, with no session, account or sign-in lost", async () => {
  const upstream = showing(await startUpstream("modern"));
  const config = {
    mcpServers: { up: { ...upstream.config, credentials: { type: "token" } } },
    auth: { ...AUTH, oauthServer: true, personalKeys: { who: ["*"] } },
  };
  const first = await runGateway(config);
  const { folder, port, url } = first;
  const session = await connect(url, "legacy", { key: "alice-key" });
  await connectAccount(session, "token-of-alice");
  const host = await OAuthHost.register(first.origin);
  const tokens = await host.signIn({ key: "alice-key" });
  const personalKey = await (await signedIn(first.origin, "alice-key")).makeKey();
  expect(await command(folder, "reseal")).toMatchObject({
    code: 1,
    said: expect.stringContaining("${file:${dataDir}/secret}"),
  });

  const changing = { ...config, secret: [NEW, "${file:${dataDir}/secret}"] };
  writeConfig(changing, folder);
  expect(await command(folder, "reseal")).toMatchObject({
    code: 1,
    said: expect.stringContaining(`process ${process.pid}`),
  });
  await first.stop();
  const second = await runGateway(changing, { folder, port });
  for (const each of [session, new RawHost(url, "modern", { key: tokens.access_token })])
    expect((await seenBy(each)).authorization).toBe("Bearer token-of-alice");
  expect(await command(folder, "reseal")).toMatchObject({
    code: 0,
    said: expect.stringContaining("Remove the other secrets after"),
  });
  await second.stop();

  const third = await runGateway({ ...config, secret: NEW }, { folder, port });
  const { access_token: key } = (await host.refresh(tokens.refresh_token)).body;
  expect((await seenBy(new RawHost(url, "modern", { key }))).authorization).toBe("Bearer token-of-alice");
  expect(await new RawHost(url, "modern", { key: personalKey }).toolNames()).toContain("up__show");
  expect(third.logs.filter(({ level }) => level === "error")).toEqual([]);
  expect((await session.start("tools/list").ended).status).toBe(404);
}, 60_000);

test("a session from before the change counts as a use of the old secret for as long as it is used", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const config = { mcpServers: {} };
  const first = await runGateway({ ...config, secret: OLD });
  const session = await connect(first.url, "legacy");
  await first.stop();
  const clock = new FakeClock();
  clock.shiftDate(Date.now() - clock.now());
  await runGateway({ ...config, secret: [NEW, OLD] }, { clock, port: first.port, folder: first.folder });
  const store = await storeIn(first.folder);
  for (let round = 0; round < 2; round++) {
    await clock.advance(1000);
    await session.toolNames();
    vi.advanceTimersByTime(10_000);
    await until(async () =>
      expect(await runningGateways(store, clock, recordingLog())).toMatchObject([
        { oldSecretUsedAt: clock.now() },
      ]),
    );
  }
});

test("replicas that list both secrets share sessions, and reseal waits until all seal with the new one", async () => {
  const [store, mcpServers] = [await urlOf("redis"), { up: (await startUpstream("modern")).config }];
  const start = (secret: string[]) => runGateway({ mcpServers, store, secret });
  const [behind, ahead] = [await start([OLD, NEW]), await start([NEW, OLD])];
  for (const [from, to] of [
    [behind, ahead],
    [ahead, behind],
  ] as const) {
    const host = Object.assign(await connect(from.url, "legacy"), { url: to.url });
    expect(await host.toolNames()).toEqual(["up__echo"]);
  }
  expect(await command(ahead.folder, "reseal")).toMatchObject({
    code: 1,
    said: expect.stringContaining("not every gateway"),
  });
  await behind.stop();
  expect(await command(ahead.folder, "reseal")).toMatchObject({ code: 0 });

  const { logs } = await start([OLD]);
  await until(() => expect(JSON.stringify(logs)).toContain("cannot open each other's"));
}, 60_000);
