import { expect, test } from "vitest";
import { ConfigKeys } from "../../src/auth/config-keys.js";

const HASH = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const keys = new ConfigKeys([
  { name: "ci", key: "ci-key", groups: ["bots"] },
  { name: "alice", key: "alice-key", groups: [] },
  { name: "hashed", hash: HASH, groups: [] },
]);

test("finds each key's caller, as the same object every time", () => {
  expect(keys.find("ci-key")).toEqual({
    id: "key:ci",
    groups: ["bots"],
    authenticated: true,
    proof: expect.any(String),
  });
  expect(keys.find("alice-key")?.id).toBe("key:alice");
  expect(keys.find("ci-key")).toBe(keys.find("ci-key"));
});

test("finds a key by its hash", () => {
  expect(keys.find("abc")?.id).toBe("key:hashed");
});

test.each([HASH, "", "ci", "ci-ke", "ci-key ", "CI-KEY", "__proto__"])("%j is nobody's key", (presented) => {
  expect(keys.find(presented)).toBeUndefined();
});
