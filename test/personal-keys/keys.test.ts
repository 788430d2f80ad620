import { describe, expect, onTestFinished, test, vi } from "vitest";
import { People } from "../../src/auth/server/people.js";
import { SealedRecords } from "../../src/auth/server/records.js";
import { adminApi } from "../admin/api-support.js";
import { DAY, FakeClock, MINUTE } from "../kit/fake-clock.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { connect, ERAS, RawHost } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { runGateway } from "../kit/gateway.js";
import {
  AUTH,
  auditLines,
  hostWith,
  idOf,
  PAGE,
  signedIn,
  startGateway,
  statusWith,
  Visitor,
} from "./support.js";

describe("making a key", () => {
  test("it acts as its owner, is shown once, is stored as a hash, and all of it is audited", async () => {
    const gateway = await startGateway();
    const writes = vi.spyOn(SealedRecords.prototype, "set");
    onTestFinished(() => writes.mockRestore());
    const bob = await signedIn(gateway.origin, "bob-key");
    const key = await bob.makeKey();
    const [id, secret] = [idOf(key), key.split(".").at(-1)!];
    const byHeader = new RawHost(gateway.url, "modern", { headers: { "x-api-key": key } });
    await byHeader.call("docs__write");
    expect(await statusWith(gateway.url, `mfp_${id}.${"A".repeat(43)}`)).toBe(401);
    expect((await bob.get(PAGE)).text).not.toContain(secret);
    expect(JSON.stringify(writes.mock.calls)).toContain("sha256:");
    expect(JSON.stringify(writes.mock.calls)).not.toContain(secret);
    expect((await bob.post(`${PAGE}/end`, { id })).status).toBe(200);
    expect(await statusWith(gateway.url, key)).toBe(401);

    await gateway.stop();
    expect(auditLines(gateway.folder).filter(({ method }) => method !== "http")).toMatchObject([
      { method: "personal-key/create", caller: "key:bob", host: "ci", name: id },
      { method: "tools/call", caller: "key:bob", personalKey: id },
      { method: "sign-in/end", caller: "key:bob", name: id, outcome: "ended_by_owner" },
    ]);
  });

  test("bad requests are refused with their cause, and twenty keys are the most, even when asked at once", async () => {
    const { origin } = await startGateway();
    const bob = await signedIn(origin, "bob-key");
    for (const [fields, cause] of [
      [{ days: "31" }, "from 1 to 30"],
      [{ days: "soon" }, "from 1 to 30"],
      [{ name: " " }, "a name of 1 to 64"],
      [{ view: "nope" }, "no view by that name"],
    ] as const)
      expect(await bob.askForKey(fields)).toMatchObject({
        status: 400,
        text: expect.stringContaining(cause),
      });
    expect((await bob.askForKey({ csrf: "" })).status).toBe(403);
    expect((await (await signedIn(origin, "carol-key")).askForKey()).status).toBe(403);
    await bob.makeKey();
    expect((await bob.askForKey()).status).toBe(409);
    const answers = await Promise.all(Array.from({ length: 22 }, (_, n) => bob.askForKey({ name: `k${n}` })));
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(19);
  });

  test("calls read the store once in 14 minutes, which is also when last use is noted", async () => {
    const clock = new FakeClock();
    const { url, origin } = await startGateway({}, { clock });
    const key = await (await signedIn(origin, "bob-key")).makeKey({ days: "1" });
    const lastUse = async () => (await adminApi(origin)("sign-ins")).body.signIns[0].lastUsedAt;
    expect(await lastUse()).toBeUndefined();
    const began = clock.now();
    await statusWith(url, key);
    await expect.poll(lastUse).toBe(began);

    await clock.advance(13 * MINUTE);
    const reads = vi.spyOn(SealedRecords.prototype, "get");
    onTestFinished(() => reads.mockRestore());
    await hostWith(url, key).call("docs__read");
    expect(reads).not.toHaveBeenCalled();
    expect(await lastUse()).toBe(began);
    await clock.advance(MINUTE);
    await hostWith(url, key).call("docs__read");
    await expect.poll(lastUse).toBe(clock.now());
    clock.shiftDate(DAY);
    expect(await statusWith(url, key)).toBe(401);
  });

  test("a key stops with `who`, with `personalKeys`, under a lower maxDays, and for good with its owner's key", async () => {
    const clock = new FakeClock();
    const { url, origin, config, reconfigure } = await startGateway({}, { clock });
    const key = await (await signedIn(origin, "bob-key")).makeKey();
    clock.shiftDate(2 * DAY);
    for (const personalKeys of [{ who: ["key:alice"] }, undefined, false, { maxDays: 1 }]) {
      const stream = await hostWith(url, key).listen();
      reconfigure({ ...config, auth: { ...AUTH, personalKeys } });
      expect(await statusWith(url, key)).toBe(401);
      await stream.ended;
      reconfigure(config);
    }
    expect(await statusWith(url, key)).toBe(200);
    reconfigure({ ...config, auth: { ...AUTH, keys: [AUTH.keys[0]] } });
    await expect.poll(async () => (await adminApi(origin)("sign-ins")).body.total).toBe(0);
    reconfigure(config);
    expect(await statusWith(url, key)).toBe(401);
  });
});

describe("narrowing", () => {
  test.each(ERAS)("holds at every endpoint, for a %s host", async (era) => {
    const { url, origin, docs, crm, config, reconfigure } = await startGateway();
    const bob = await signedIn(origin, "bob-key");
    const viewKey = await bob.makeKey({ name: "view", view: "writing" });
    const readKey = await bob.makeKey({ name: "read", readOnly: "on" });
    const at = (path: string, key: string) => connect(url + path, era, { key });
    const namesAt = async (path: string, key: string) => (await at(path, key)).toolNames();

    expect(await namesAt("", "bob-key")).toHaveLength(4);
    expect(await namesAt("", viewKey)).toEqual(["docs__read", "docs__write"]);
    expect(await namesAt("/sales", viewKey)).toEqual(["docs__read"]);
    expect(await statusWith(`${url}/crm`, viewKey)).toBe(404);
    expect(await namesAt("", readKey)).toEqual(["docs__read", "crm__read"]);
    expect(await namesAt("/docs", readKey)).toEqual(["read"]);

    for (const [path, key, name] of [
      ["", viewKey, "crm__read"],
      ["/sales", viewKey, "docs__write"],
      ["", readKey, "docs__write"],
      ["/docs", readKey, "write"],
    ] as const)
      expect(await (await at(path, key)).request("tools/call", { name })).toHaveProperty("error");
    for (const key of [viewKey, readKey])
      await (
        await at("/lean", key)
      ).request("tools/call", { name: "call_tool", arguments: { name: "crm__write" } });
    await (await at("/docs", readKey)).request("vendor/wipe");
    expect([
      ...docs.requests("tools/call"),
      ...crm.requests("tools/call"),
      ...docs.requests("vendor/wipe"),
    ]).toEqual([]);
    await (await at("/lean", "bob-key")).call("call_tool", { name: "crm__write" });
    expect(crm.requests("tools/call")).toHaveLength(1);

    const { resources } = await (await at("", "bob-key")).result("resources/list");
    const narrowed = await at("", viewKey);
    expect((await narrowed.result("resources/list")).resources).toEqual([resources[0]]);
    expect(await narrowed.request("resources/read", { uri: resources[1].uri })).toHaveProperty("error");
    if (era === "legacy")
      expect(await narrowed.request("resources/subscribe", { uri: resources[1].uri })).toHaveProperty(
        "error",
      );

    reconfigure({ ...config, views: {} });
    expect(await narrowed.toolNames()).toEqual([]);
  });

  test("a key takes over no session of its owner's, and follows no task that it could not begin", async () => {
    const { url, origin, docs } = await startGateway();
    const key = await (await signedIn(origin, "bob-key")).makeKey({ readOnly: "on" });
    const session = await connect(url, "legacy", { key: "bob-key" });
    const headers = { authorization: `Bearer ${key}` };
    expect((await session.start("tools/list", {}, { headers }).ended).status).toBe(404);
    expect(await session.toolNames()).toHaveLength(4);

    const task = { taskId: "t", status: "working", createdAt: "2030-01-01T00:00:00Z", ttlMs: null };
    docs.handlers.write = () => ({ resultType: "task", ...task });
    docs.handlers["tasks/get"] = () => task;
    const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
    const owner = new RawHost(url, "modern", { key: "bob-key", capabilities });
    const { taskId } = await owner.call("docs__write");
    expect(await owner.request("tasks/get", { taskId })).toHaveProperty("result");
    expect((await owner.request("tasks/get", { taskId }, { headers })).error.message).toContain("not found");
  });

  test("no personal key signs a browser in, and a narrowed one reaches neither the admin API nor the metrics", async () => {
    const { origin } = await startGateway();
    const alice = await signedIn(origin, "alice-key");
    const statusAt = async (path: string, key: string) =>
      (await fetch(origin + path, { headers: { authorization: `Bearer ${key}` } })).status;
    const whole = await alice.makeKey();
    expect(await statusAt("/admin/api/status", whole)).toBe(200);
    expect((await new Visitor(origin).post("/sign-in", { key: whole }, "/sign-in")).status).toBe(403);
    for (const key of [
      await alice.makeKey({ name: "r", readOnly: "on" }),
      await alice.makeKey({ name: "v", view: "sales" }),
    ])
      for (const path of ["/admin/api/status", "/metrics"]) expect(await statusAt(path, key)).toBe(403);
  });
});

describe("an owner at the provider", () => {
  async function start() {
    const clock = new FakeClock();
    clock.shiftDate(Date.now() - clock.now());
    const accounts = { ann: { groups: ["eng", "sales"], staff: "yes" } };
    const provider = await startIdentityProvider({ accounts, clock });
    const oidc = {
      issuer: provider.issuer,
      audience: "gateway",
      ...GATEWAY_CLIENT,
      requireClaims: { staff: "yes" },
    };
    const access = [
      { who: ["*"], allow: ["docs/read"] },
      { who: ["group:sales"], allow: ["crm/read"] },
    ];
    return {
      ...(await startGateway({ auth: { ...AUTH, oidc }, access }, { clock })),
      clock,
      accounts,
      provider,
    };
  }

  test("is followed within 15 minutes, and an outage loses nothing", async () => {
    const { url, origin, clock, accounts, provider } = await start();
    const ann = await new Visitor(origin).signInAt(provider, "ann", "");
    expect((await ann.get(PAGE)).text).toContain("Sign in to allow keys");
    expect((await ann.askForKey()).status).toBe(403);
    const key = await (await ann.signInAt(provider, "ann")).makeKey();
    const host = hostWith(url, key);
    expect(await host.toolNames()).toEqual(["docs__read", "crm__read"]);
    const stream = await host.listen();

    accounts.ann.groups = ["eng"];
    await clock.advance(15 * MINUTE);
    await stream.ended;
    provider.setDown(true);
    expect(await statusWith(url, key)).toBe(503);
    provider.setDown(false);
    expect(await host.toolNames()).toEqual(["docs__read"]);

    accounts.ann.groups = [];
    await clock.advance(15 * MINUTE);
    expect((await host.request("tools/list")).error.message).toContain("not among those");
    accounts.ann = { groups: ["eng"], staff: "no" };
    await clock.advance(15 * MINUTE);
    expect((await host.request("tools/list")).error.message).toContain("must sign in again");
  });

  test("makes no key where the provider gives no refresh token", async () => {
    const { origin, provider } = await start();
    // oxlint-disable-next-line typescript/unbound-method
    const { record } = People.prototype;
    const spy = vi.spyOn(People.prototype, "record").mockImplementation(function (
      this: People,
      { caller, tokens },
    ) {
      return record.call(this, { caller, tokens: { ...tokens, refreshToken: undefined } });
    });
    onTestFinished(() => spy.mockRestore());
    const ann = await new Visitor(origin).signInAt(provider, "ann");
    expect(await ann.askForKey()).toMatchObject({
      status: 403,
      text: expect.stringContaining("no refresh token"),
    });
  });
});

describe("ending", () => {
  test("nobody but its owner or an admin sees or ends a key", async () => {
    const { url, origin } = await startGateway();
    const key = await (await signedIn(origin, "bob-key")).makeKey();
    const [id, carol] = [idOf(key), await signedIn(origin, "carol-key")];
    expect((await carol.get(PAGE)).text).not.toContain(id);
    expect((await carol.get("/admin/people")).status).toBe(403);
    expect((await carol.post(`${PAGE}/end`, { id })).status).toBe(404);
    expect((await carol.post("/admin/people/end", { id })).status).toBe(403);
    expect((await carol.post("/admin/people/end-all", { person: "key:bob" })).status).toBe(403);
    const alice = await signedIn(origin, "alice-key");
    expect((await alice.post("/admin/people/end", { id, csrf: "" })).status).toBe(403);
    await adminApi(origin)("sign-ins/end-all", { person: "key:bbo" }).expect(404);
    expect((await adminApi(origin)("sign-ins")).text).not.toMatch(/sha256|proof/);
    expect(await statusWith(url, key)).toBe(200);
  });

  test("an admin ends one key, then everything of a person, on every replica, streams and browsers included", async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.close());
    const shared = { store: redis.url, secret: "s".repeat(40), listen: { publicUrl: "http://localhost:1" } };
    const one = await startGateway(shared);
    const two = await runGateway(one.config);
    const [bob, alice] = [await signedIn(two.origin, "bob-key"), await signedIn(two.origin, "alice-key")];
    const [first, second, others] = [
      await bob.makeKey(),
      await bob.makeKey({ name: "b" }),
      await alice.makeKey(),
    ];
    const firstStream = await hostWith(two.url, first).listen();
    const secondStream = await (await connect(two.url, "legacy", { key: second })).listen();

    await adminApi(one.origin)("sign-ins/end", { id: idOf(first) }).expect(200);
    expect([await statusWith(two.url, first), await statusWith(two.url, second)]).toEqual([401, 200]);
    await firstStream.ended;
    const { body } = await adminApi(one.origin)("sign-ins/end-all", { person: "key:bob" }).expect(200);
    expect(body.ended).toMatchObject([{ name: "b", person: "key:bob" }]);
    expect([await statusWith(two.url, second), await statusWith(two.url, others)]).toEqual([401, 200]);
    await secondStream.ended;
    expect([(await bob.get(PAGE)).status, (await alice.get(PAGE)).status]).toEqual([303, 200]);
    expect((await (await signedIn(two.origin, "bob-key")).get(PAGE)).status).toBe(200);

    await one.stop();
    expect(auditLines(one.folder).at(-1)).toMatchObject({
      method: "sign-in/end-all",
      caller: "key:alice",
      name: "all of key:bob",
    });
  });
});

describe("a config key's expires", () => {
  const authWith = (expires: string) => ({ ...AUTH, keys: [AUTH.keys[0], { ...AUTH.keys[1], expires }] });

  test("ends the key, its streams, its browsers and its personal keys, with no reload", async () => {
    const clock = new FakeClock();
    const { url, origin } = await startGateway({ auth: authWith("2030-01-01T02:05:00+02:00") }, { clock });
    const bob = await signedIn(origin, "bob-key");
    const key = await bob.makeKey();
    const streams = [await hostWith(url, "bob-key").listen(), await hostWith(url, key).listen()];
    await clock.advance(5 * MINUTE - 1);
    expect(await statusWith(url, "bob-key")).toBe(200);
    await clock.advance(1);
    await Promise.all(streams.map(({ ended }) => ended));
    expect((await hostWith(url, "bob-key").request("tools/list")).error.message).toBe(
      "The API key has expired",
    );
    expect([await statusWith(url, key), (await bob.get(PAGE)).status]).toEqual([401, 303]);
  });

  test("that a reload sets ends a stream that was open before", async () => {
    const { url, config, reconfigure } = await startGateway({}, { clock: new FakeClock() });
    const stream = await hostWith(url, "bob-key").listen();
    reconfigure({ ...config, auth: authWith("2030-01-02") });
    await stream.ended;
    expect(await statusWith(url, "bob-key")).toBe(200);
  });
});
