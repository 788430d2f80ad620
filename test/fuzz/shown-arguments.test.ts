import fc from "fast-check";
import { expect, test } from "vitest";
import { shownJson } from "../../src/guards/approvals/shown-text.js";
import { Json } from "../../src/json/json.js";

test("the arguments that an approver reads are the same value, with nothing hidden in them", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), fc.nat(3), (value, indent) => {
      const text = JSON.stringify(value, undefined, indent);
      const shown = shownJson(Json.parse(Buffer.from(text), Infinity));
      expect(JSON.parse(shown)).toEqual(JSON.parse(text));
      expect(shown.replaceAll(" ", "")).not.toMatch(/[\p{C}\p{Z}]/u);
    }),
  );
});
