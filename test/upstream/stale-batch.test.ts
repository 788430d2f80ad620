import type { Socket } from "node:net";
import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { text } from "../kit/scripted-server.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, front, STREAMABLE } from "./support.js";

test.each(STREAMABLE)(
  "when every kept socket is dead, a read-only tool is sent on a new one, and no other tool twice ($era)",
  async (kind) => {
    const { upstream, alice } = await front(kind, {
      server: { readOnlyTools: ["read"] },
      prepare: (server) => server.addTool("read", () => text("read")),
    });
    const [known, dead] = [new Set<Socket>(), new Set<Socket>()];
    let lost = 0;
    upstream.intercept = ({ socket }, _response, message) => {
      known.add(socket);
      if (!dead.has(socket)) return false;
      if (message?.method === "tools/call") lost++;
      return !!socket.destroy();
    };
    async function openSocketsAndLetThemGo(): Promise<void> {
      const { open, opened } = gate();
      upstream.handlers.echo = () => opened.then(() => text("done"));
      const before = callsTo(upstream).length;
      const calls = Array.from({ length: 4 }, () => alice.call("up__echo"));
      await arrival(upstream, before + calls.length);
      open();
      await Promise.all(calls);
      for (const socket of known) dead.add(socket);
    }

    await openSocketsAndLetThemGo();
    expect(textOf(await alice.call("up__read"))).toBe("read");
    await openSocketsAndLetThemGo();
    expect(textOf(await alice.call("up__echo"))).toContain("may have run");
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(lost).toBe(2);
  },
);
