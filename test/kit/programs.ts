import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Program } from "./left-out.js";
import { vitest } from "./runner.js";

/**
 * The path of a program that the running test cannot do without. If it is not in PATH the test is left out,
 * or fails where `REQUIRE_TEST_PROGRAMS` is set. The kit's own helpers call this for what they start.
 */
export function needs(program: Program): string {
  if (!vitest) return program;
  const test = vitest.TestRunner.getCurrentTest();
  // Checked where the program is installed too, or the mistake would show only on machines that lack it.
  if (!test) throw new Error(`ask for ${program} in a test or in beforeEach, so that it can be left out`);
  const folders = (process.env.PATH ?? "").split(delimiter);
  const path = folders.map((folder) => join(folder, program)).find((each) => existsSync(each));
  if (path !== undefined) return path;
  if (process.env.REQUIRE_TEST_PROGRAMS) throw new Error(`${program} is not in PATH`);
  test.meta.missingProgram = program;
  return test.context.skip(`needs ${program}`);
}
