import { expect, test } from "vitest";
import type { Call } from "../../src/protocol/call.js";
import { Json } from "../../src/json/json.js";
import { UrlElicitations } from "../../src/upstream/legacy/url-elicitations.js";
import { FakeClock } from "../kit/fake-clock.js";

test.each([
  [40, 256],
  [100_000, 2],
])("of ids of %i characters, the last %i are followed", (length, followed) => {
  const elicitations = new UrlElicitations(new FakeClock());
  const all = Array.from({ length: 300 }, (_, index) =>
    Json.of({ elicitationId: `${index}`.padEnd(length) }),
  );
  for (const each of all) elicitations.remember(each, { emit() {} } as unknown as Call);
  for (const each of all) elicitations.completed(each);
  expect(elicitations.completions).toBe(followed);
});
