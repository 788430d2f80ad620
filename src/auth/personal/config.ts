import { z } from "zod";
import { texts, type Loaded } from "../../config/reader/fields.js";
import type { Section } from "../../config/reader/section.js";
import { checkWho, type Callers } from "../../policy/check-who.js";

export const personalKeysSchema = z.object({
  who: texts.default(["*"]).describe("Who may make keys. A key stops when this does not cover its owner."),
  maxDays: z.int().min(1).max(366).default(90).describe("The most days that a key lasts."),
});

export const PERSONAL_KEYS = { where: 'in "personalKeys"', shape: personalKeysSchema.shape };

export type PersonalKeysConfig = Loaded<typeof personalKeysSchema>;

export function readPersonalKeys(
  section: Section<typeof personalKeysSchema.shape>,
  callers: Callers,
): PersonalKeysConfig {
  const { report } = section.context;
  return {
    who: checkWho(section.get("who"), section.at("who"), { callers, report, protects: false }),
    maxDays: section.get("maxDays"),
  };
}
