import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { CatalogEntry } from "../../src/catalog/entry.js";
import { Digests, wordingOf } from "../../src/pins/wording.js";
import { Json } from "../../src/json/json.js";

const PIECE_BYTES = 16 * 1024;

function read(written: string): { digest: string; wording: string } {
  const entry = {
    definition: Json.parse(Buffer.from(`{"description":"${written}"}`), Infinity),
  } as CatalogEntry;
  const digest = new Digests().of(entry);
  return { digest, wording: wordingOf(entry.definition, digest) };
}

test("a long text reads the same wherever its pieces part", () => {
  const units = fc.constantFrom(
    "é",
    "😀",
    "\\ud83d\\ude00",
    "\\ud83d",
    "\\ude00",
    "\\\\",
    "\\n",
    "u",
    "\u{e0041}",
  );
  fc.assert(
    fc.property(fc.nat(24), fc.array(units, { minLength: 8 }), (before, parts) => {
      const filler = "x".repeat(PIECE_BYTES - before);
      const { digest, wording } = read(filler + parts.join(""));
      expect(wording.replace(filler, "")).toBe(read(parts.join("")).wording);
      expect(digest).toBe(createHash("sha256").update(wording).digest("hex"));
    }),
  );
});

test("a huge wording is kept cut, says so, and still shows a change past the cut", () => {
  const [first, second] = ["a", "b"].map((last) => read("x".repeat(1_000_000) + last));
  expect(first!.wording.length).toBeLessThan(257 * 1024);
  expect(first!.wording).toMatch(/\n… \d+ more characters are not shown/);
  expect(first!.digest).not.toBe(second!.digest);
  expect(first!.wording).not.toBe(second!.wording);
});
