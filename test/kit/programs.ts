import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { landlockAbi } from "../../src/sandbox/support.js";
import type { Feature, Program } from "./left-out.js";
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

/** Leaves the running test out on a machine without this. No package supplies it, so it is never required. */
export function needsFeature(feature: Feature): void {
  const abi = Number(landlockAbi());
  if ({ Landlock: abi > 0, root: process.getuid?.() === 0 }[feature]) return;
  const test = vitest!.TestRunner.getCurrentTest()!;
  test.meta.missingProgram = feature;
  test.context.skip(`needs ${feature}`);
}

/** The config as it is or, on a machine that cannot confine them, with its programs unconfined. */
export function forThisMachine<T extends object>(config: T): T {
  if (typeof landlockAbi() === "number") return config;
  return { ...config, defaults: { sandbox: false, ...(config as { defaults?: object }).defaults } };
}
