import { z } from "zod";
import { text, texts } from "../reader/fields.js";

const entrySchema = z.object({
  path: text.describe('It is a file, or a pattern such as "teams/*.json".'),
  variables: texts.default([]).describe('The variables that those files may read, such as "DATA_*".'),
  allow: texts.default([]).describe('More keys that their servers may set, "file" and "localAddresses".'),
});

export const INCLUDE_KEYS = {
  include: z
    .array(z.union([text, entrySchema]))
    .optional()
    .describe("Other files that hold servers, such as one for each team."),
};

export const INCLUDE_ENTRY = { where: 'in an entry of "include"', shape: entrySchema.shape };
