import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";

/** Each program that tests start, besides Node and sh, and the Debian package that holds it. */
const PROGRAMS = {
  chromium: "chromium",
  nginx: "nginx",
  openssl: "openssl",
  prlimit: "util-linux",
  "redis-server": "redis-server",
} as const;

export type Program = keyof typeof PROGRAMS;

declare module "vitest" {
  interface TaskMeta {
    missingProgram?: Program;
  }
}

/** Ends a run with the tests that were left out for want of a program, and how to get it. */
export class LeftOutReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const lines: string[] = [];
    const tests = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    for (const [program, debian] of Object.entries(PROGRAMS)) {
      const leftOut = tests.filter((test) => test.meta().missingProgram === program);
      if (leftOut.length === 0) continue;
      lines.push(
        `Left out for want of ${program}: ${leftOut.length} of the tests`,
        ...leftOut.map((test) => `  ${relative(".", test.module.moduleId)} > ${test.fullName}`).sort(),
        `  fix: put ${program} in PATH; on Debian, sudo apt-get install ${debian}`,
        "",
      );
    }
    if (lines.length > 0) console.log(lines.join("\n"));
  }
}
