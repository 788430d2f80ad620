import { parseEnv } from "node:util";
import type { z } from "zod";
import type { Section } from "./section.js";
import type { Template } from "./variables.js";

/** The values in a section's `envFile`, with no variable expanded. A relative path starts at `from`, or beside the config. */
export function readEnvFile(
  section: Section<{ envFile: z.ZodOptional<z.ZodString> }>,
  from?: string,
): Map<string, Template> {
  const { files, report } = section.context;
  const path = section.find("envFile");
  const text = (path && files.read(path, section.at("envFile"), '"envFile"', from)) ?? "";
  // Node 20's parser misreads lone carriage returns, and blank or comment lines that start with a space.
  // Node 24's takes the next line as the value of a name that has only spaces after its "=".
  const lines = text
    .split(/\r\n?|\n/)
    .map((line) => (/^\s*(#|$)/.test(line) ? line.trimStart() : line.replace(/^([^=]*=)\s+$/, "$1")));
  const entries = Object.entries(parseEnv(`${lines.join("\n")}\n`));

  // It also takes a line with no "=" as the start of the next line's name.
  if (entries.some(([name]) => /\s/.test(name))) {
    const problem = 'the file for "envFile" has a line that is not NAME=value';
    report.error(section.at("envFile"), problem, "correct that line, or start it with #");
  }
  return new Map(entries.map(([name, value = ""]) => [name, [value]]));
}
