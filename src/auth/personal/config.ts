import { z } from "zod";
import { texts, type Loaded } from "../../config/reader/fields.js";
import type { Section } from "../../config/reader/section.js";
import { checkWho, type Callers } from "../../policy/check-who.js";

const settingsSchema = z.object({
  who: texts.default(["*"]).describe("Who may make keys. A key stops when this does not cover its owner."),
  maxDays: z.int().min(1).max(366).default(90).describe("The most days that a key lasts."),
});

export const personalKeysSchema = z
  .union([z.boolean(), settingsSchema], { error: "true, false or an object in { }" })
  .optional()
  .describe("People make keys of their own, which act as them.");

const PERSONAL_KEYS = { where: 'in "personalKeys"', shape: settingsSchema.shape };

export type PersonalKeysConfig = Loaded<typeof settingsSchema>;

export function readPersonalKeys(
  auth: Section<{ personalKeys: typeof personalKeysSchema }>,
  callers: Callers,
): PersonalKeysConfig | undefined {
  if (!auth.has("personalKeys") || auth.at("personalKeys").type !== "object")
    return auth.find("personalKeys") ? settingsSchema.parse({}) : undefined;
  const section = auth.section("personalKeys", PERSONAL_KEYS);
  const { report } = section.context;
  return {
    who: checkWho(section.get("who"), section.at("who"), { callers, report, protects: false }),
    maxDays: section.get("maxDays"),
  };
}
