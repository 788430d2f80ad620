import { expect, test } from "vitest";
import { LIMITS } from "./rows/all.js";
import { limitsSchema } from "../../src/config/schema.js";

test("npm run limits has a row for each key of limits, which states its default", () => {
  const rows = LIMITS.filter(({ name, hasNoDefault }) => name.startsWith("limits.") && !hasNoDefault);
  const defaults = Object.entries(limitsSchema.parse({}));
  expect(new Set(rows.map(({ name, stated }) => `${name} ${stated}`))).toEqual(
    new Set(defaults.map(([key, value]) => `limits.${key} ${value}`)),
  );
});
