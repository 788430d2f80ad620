import fc from "fast-check";
import { expect, test } from "vitest";
import { Json } from "../../src/json/json.js";
import { cut } from "../../src/results/cut.js";
import { unpackPage } from "../../src/results/pages.js";
import { compactJson, shortenJson } from "../../src/results/shorten.js";

const HALF_A_CHARACTER = /\p{Cs}|\\ud[89a-f]/u;
const values = fc.array(fc.jsonValue({ stringUnit: "binary" }), { size: "medium" });
const texts = fc.tuple(fc.string({ unit: "binary" }), fc.nat(400)).map(([unit, times]) => unit.repeat(times));

test("shortened JSON is JSON of the same kind, fits, and splits no character", () => {
  const given = fc.oneof(values, fc.dictionary(fc.string(), fc.oneof(values, texts)));
  fc.assert(
    fc.property(given, fc.integer({ min: 40, max: 1000 }), fc.nat(2), (value, room, indent) => {
      const compact = compactJson(JSON.stringify(value, undefined, indent))!;
      expect(compact).toBe(JSON.stringify(value));
      const short = shortenJson(compact, room);
      expect(short.length).toBeLessThanOrEqual(room);
      expect(Array.isArray(JSON.parse(short))).toBe(Array.isArray(value));
      expect(short).not.toMatch(HALF_A_CHARACTER);
    }),
    { numRuns: 300 },
  );
});

test("any result is brought within the limit, and its text is kept whole", async () => {
  const anyText = fc.oneof(
    texts,
    values.map((value) => JSON.stringify(value)),
  );
  await fc.assert(
    fc.asyncProperty(
      fc.array(anyText),
      fc.option(values, { nil: undefined }),
      async (given, structuredContent) => {
        const content = given.map((text) => ({ type: "text", text }));
        const made = cut(Json.fromBytes(Buffer.from(JSON.stringify({ content, structuredContent }))), 1000);
        const shown: any = made?.result.decode() ?? { content, structuredContent };
        const text = shown.content.map((block: any) => block.text).join("");
        expect(text.length + (JSON.stringify(shown.structuredContent)?.length ?? 0)).toBeLessThanOrEqual(
          1000,
        );
        expect(text).not.toMatch(HALF_A_CHARACTER);
        if (made)
          expect((await Promise.all(made.pages.map(unpackPage))).join("")).toContain(given.join("\n"));
      },
    ),
  );
});

test("a result of any shape is cut or left alone, and never throws", () => {
  const block = fc.record({
    type: fc.constantFrom("text", "resource", "image", 1),
    text: fc.jsonValue(),
    resource: fc.jsonValue(),
  });
  const content = fc.oneof(fc.jsonValue(), fc.array(fc.oneof(block, values), { size: "medium" }));
  fc.assert(
    fc.property(fc.record({ content, structuredContent: fc.oneof(fc.jsonValue(), texts) }), (result) => {
      const made = cut(Json.fromBytes(Buffer.from(JSON.stringify(result))), 1000);
      expect(made?.result.get("content")!.isArray ?? true).toBe(true);
    }),
    { numRuns: 40 },
  );
});
