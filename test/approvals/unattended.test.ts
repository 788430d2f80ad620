import { expect, test, vi } from "vitest";
import { Json } from "../../src/json/json.js";
import { askPeopleWith } from "../../src/pipeline/guarded-call.js";
import { localContext, newCall, newHost, type RoutedCall } from "../../src/protocol/call.js";
import { ALL_CAPABILITIES } from "../../src/protocol/profile.js";

test.each(["confirm", "approve"])(
  "an unattended call that meets %s fails, and files and asks nothing",
  async (action) => {
    const caller = { id: "key:alice", groups: [], authenticated: true };
    const host = { ...newHost(localContext(caller), undefined, ALL_CAPABILITIES), isUnattended: true };
    const call = newCall(host, "tools/call", Json.EMPTY, { target: { server: "prod", name: "deploy" } });
    const next = vi.fn<() => never>();
    // With no store and no elicitor, any use of either would throw.
    const ask = askPeopleWith({ options: { config: () => ({}) } } as any, undefined as any);
    expect(await ask(call as RoutedCall, [{ name: "prod", action }] as any, next)).toMatchObject({
      code: "needs_person",
      sent: false,
      guard: { name: "prod" },
    });
    expect(next).not.toHaveBeenCalled();
  },
);
