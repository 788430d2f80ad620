import fc from "fast-check";
import { expect, test, vi } from "vitest";
import type { RateLimitConfig } from "../../src/policy/config.js";
import { RateLimits } from "../../src/policy/rate-limits.js";
import type { Caller } from "../../src/protocol/caller.js";

const caller = (name: string): Caller => ({ id: `key:${name}`, groups: [], authenticated: true });
const alice = caller("alice");
const limit = (settings: Partial<RateLimitConfig> = {}): RateLimitConfig => ({
  at: "",
  who: ["*"],
  on: ["s/*"],
  calls: 1,
  perMs: 60_000,
  ...settings,
});

/** Its windows never end. */
function counter(): (key: string, calls: number, windowMs: number) => number {
  const counts = new Map<string, number>();
  return (key, calls, windowMs) => {
    counts.set(key, (counts.get(key) ?? 0) + 1);
    return counts.get(key)! > calls ? windowMs : 0;
  };
}

test("a refusal comes at once, names the limit and says when to try again, across a reload", () => {
  const store = { count: counter() };
  expect(new RateLimits([limit(), limit()], store).check(alice, "s", "a", false)).toBeUndefined();
  expect(new RateLimits([limit({ at: "moved" })], store).check(alice, "s", "b", false)).toMatchObject({
    code: "rate_limited",
    reason: expect.stringContaining("1 call per 60 s"),
    retryAfterMs: 60_000,
  });
});

test("the store is asked only when a limit applies, to a URI in any spelling", () => {
  const count = vi.fn(counter());
  const limits = new RateLimits([limit({ who: ["key:alice"], on: ["s/file:///big/*"] })], { count });
  void limits.check(caller("bob"), "s", "file:///big/a", true);
  void limits.check(alice, "t", "file:///big/a", true);
  void limits.check(alice, "s", "file:///small/a", true);
  expect(count).not.toHaveBeenCalled();
  void limits.check(alice, "s", "file:///small/../%62ig/a", true);
  expect(count).toHaveBeenCalledOnce();
});

test("a store that fails lets no call through", async () => {
  const limits = new RateLimits([limit()], { count: () => Promise.reject(new Error("down")) });
  expect(await limits.check(alice, "s", "a", false)).toMatchObject({ code: "store_unavailable" });
});

test("refusals agree with a naive model, whether or not the store answers at once", async () => {
  const settings = fc.record({
    who: fc.constantFrom(["*"], ["key:a"]),
    on: fc.constantFrom(["*"], ["s/x"], ["s/y"]),
    calls: fc.integer({ min: 1, max: 3 }),
    perMs: fc.integer({ min: 1, max: 99 }),
  });
  const calls = fc.array(fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom("x", "y")), { minLength: 10 });
  await fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(settings, { selector: ({ perMs }) => perMs }),
      calls,
      fc.boolean(),
      async (all, made, isRemote) => {
        const count = counter();
        const limits = new RateLimits(all.map(limit), {
          count: isRemote ? async (...args) => count(...args) : count,
        });
        const modelCount = counter();
        for (const [name, tool] of made) {
          const refusing = all
            .toSorted((a, b) => a.perMs - b.perMs)
            .filter(
              ({ who, on }) => ["*", `key:${name}`].includes(who[0]!) && ["*", `s/${tool}`].includes(on[0]!),
            )
            .find((each) => modelCount(`${each.perMs} ${name}`, each.calls, each.perMs) > 0);
          expect((await limits.check(caller(name), "s", tool, false))?.retryAfterMs).toBe(refusing?.perMs);
        }
      },
    ),
    { seed: 4 },
  );
});
