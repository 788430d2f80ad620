import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { failureOf, serve } from "../upstream/support.js";

test("an HTTP+SSE address that ignores unknown methods is used again once it is back", async () => {
  const upstreams = await Promise.all([startUpstream("legacy", "sse"), startUpstream("legacy", "sse")]);
  for (const upstream of upstreams) {
    upstream.handlers.echo = () => text("here");
    upstream.handlers["server/discover"] = () => NEVER;
  }
  const entry = { type: "sse", urls: upstreams.map(({ url }) => url) };
  // The gateway has no session of its own with such a server, so it probes on a new connection.
  const { clock, alice } = await serve(entry, { server: { identityHeaders: { user: "x-user" } } });
  expect(textOf(await alice.call("up__echo"))).toBe("here");

  await Promise.all(upstreams.map((upstream) => upstream.stop()));
  await until(async () => expect(failureOf(await alice.call("up__echo"))?.code).toBe("unreachable"));
  await upstreams[1].start();
  await advanceUntil(clock, 1000, async () => expect(textOf(await alice.call("up__echo"))).toBe("here"));
});
