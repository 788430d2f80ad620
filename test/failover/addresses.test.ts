import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { connect, ERAS, heard, type Era, type RawHost } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { arrival, callsTo, failureOf, serve } from "../upstream/support.js";

const URI = "file:///note";
const PERSONAL = { identityHeaders: { user: "x-user" } };

async function addresses(...eras: Era[]): Promise<Upstream[]> {
  const upstreams = await Promise.all(eras.map((era) => startUpstream(era)));
  for (const [index, upstream] of upstreams.entries()) {
    upstream.handlers.echo = () => text(`${index}`);
    upstream.addTool("session", ({ client }) => text(`${index} ${upstream.clients.indexOf(client)}`));
    upstream.addTool("hang", () => NEVER);
    upstream.resources = [{ uri: URI, name: "note" }];
    upstream.hints = { ttlMs: 0, cacheScope: "public" };
  }
  return upstreams;
}

const entryOf = (upstreams: Upstream[]) => ({ urls: upstreams.map(({ url }) => url) });
const where = async (host: RawHost) => textOf(await host.call("up__echo"));

/** Two addresses, both of which have finished their handshake. */
async function pair(eras: Era[], server: object = {}) {
  const upstreams = await addresses(...eras);
  const served = await serve(entryOf(upstreams), { server });
  if (server !== PERSONAL) {
    for (const each of upstreams)
      await until(() => expect(each.listens.length > 0 || each.clients[0]?.push).toBeTruthy());
    await served.alice.toolNames();
  }
  return { upstreams, ...served };
}

test("a call goes to the least busy address, with the server's headers", async () => {
  const { upstreams, alice } = await pair(["modern", "modern"], { headers: { "x-team": "blue" } });
  await until(async () => expect([await where(alice), await where(alice)].sort()).toEqual(["0", "1"]));
  alice.start("tools/call", { name: "up__hang" });
  const isHeld = (upstream: Upstream) => callsTo(upstream).some(({ params }) => params.name === "hang");
  await until(() => expect(upstreams.some(isHeld)).toBe(true));
  const free = `${upstreams.findIndex((each) => !isHeld(each))}`;
  expect([await where(alice), await where(alice), await where(alice)]).toEqual([free, free, free]);
  expect(upstreams.map((each) => callsTo(each)[0]!.headers["x-team"])).toEqual(["blue", "blue"]);
});

test.each([
  { era: "modern", server: {} },
  { era: "legacy", server: {} },
  { era: "legacy", server: { isolation: "shared" } },
  { era: "modern", server: PERSONAL },
  { era: "legacy", server: PERSONAL },
] as const)("no call is lost as each address dies in turn ($era, $server)", async ({ era, server }) => {
  const { upstreams, clock, alice } = await pair([era, era], server);
  const first = Number(await where(alice));
  await upstreams[first]!.stop();
  await alice.toolNames();
  for (let count = 0; count < 8; count++) expect(await where(alice)).toBe(`${1 - first}`);

  await upstreams[1 - first]!.stop();
  await alice.toolNames();
  await until(async () => expect(failureOf(await alice.call("up__echo"))?.code).toBe("unreachable"));
  await upstreams[first]!.start();
  await advanceUntil(clock, 1000, async () => expect(await where(alice)).toBe(`${first}`));
});

test.each([
  ["legacy", "legacy"],
  ["legacy", "modern"],
] as const)("each caller keeps a session of their own (%s and %s)", async (...eras) => {
  const { gateway, alice, bob } = await pair(eras);
  const carol = await connect(gateway.url, "legacy", { key: "carol-key" });
  const sessionOf = async (host: RawHost) => textOf(await host.call("up__session"));
  const sessions: string[] = [];
  for (const host of [alice, bob, carol]) {
    // A caller has no session until one of their calls has gone to a legacy address.
    await sessionOf(host);
    const own = await sessionOf(host);
    expect([await sessionOf(host), await sessionOf(host)]).toEqual([own, own]);
    sessions.push(own);
  }
  expect(new Set(sessions).size).toBe(3);
});

test("a read that breaks is sent elsewhere, and a tool call that may have run is not", async () => {
  const { upstreams, alice } = await pair(["modern", "modern"]);
  let broken = 0;
  upstreams[0]!.intercept = (_request, response, message) => {
    if (!["tools/call", "resources/read"].includes(message?.method)) return false;
    broken++;
    response.destroy();
    return true;
  };
  await until(async () => {
    expect((await alice.request("resources/read", { uri: `up+${URI}` })).result).toBeDefined();
    expect(broken).toBe(1);
  });
  expect(upstreams[1]!.requests("resources/read")).not.toEqual([]);

  const failures = [];
  for (let count = 0; count < 30; count++) failures.push(failureOf(await alice.call("up__echo")));
  // Its own circuit has opened, and the server's has not.
  expect(broken).toBe(5);
  expect(failures.filter(Boolean).map(({ code }) => code)).toEqual(Array(4).fill("broken_reply"));
  expect(callsTo(upstreams[1]!)).toHaveLength(26);
});

test("an address that hangs loses its lists and calls to another, and gets them back", async () => {
  const { upstreams, clock, alice } = await pair(["modern", "modern"]);
  let held = 0;
  upstreams[0]!.intercept = () => ++held > 0;
  const lists = upstreams[1]!.requests("tools/list").length;
  const listing = alice.toolNames();
  await until(() => expect(held).toBe(1));
  await clock.advance(7000);
  await arrival(upstreams[1]!, lists + 1, "tools/list");
  expect(await listing).toContain("up__echo");
  for (let count = 0; count < 4; count++) expect(await where(alice)).toBe("1");

  upstreams[0]!.intercept = undefined;
  await advanceUntil(clock, 5000, async () => expect(await where(alice)).toBe("0"));
});

test("an address that hangs from the start holds nothing up", async () => {
  const upstreams = await addresses("legacy", "legacy");
  upstreams[0]!.intercept = () => true;
  const { alice, bob } = await serve(entryOf(upstreams));
  expect([await where(alice), await where(bob)]).toEqual(["1", "1"]);
});

test.each(ERAS)("a subscription moves when its %s address dies", async (era) => {
  const { upstreams, clock, alice } = await pair([era, era]);
  const stream = await alice.listen([`up+${URI}`]);
  const [home, other] = upstreams.toSorted((a, b) => b.subscribers(URI) - a.subscribers(URI));
  expect([home!.subscribers(URI), other!.subscribers(URI)]).toEqual([1, 0]);
  await home!.stop();
  await advanceUntil(clock, 100, () => expect(other!.subscribers(URI)).toBe(1));
  other!.update(URI);
  await until(() => expect(heard(stream, "resources/updated")).not.toEqual([]));
});
