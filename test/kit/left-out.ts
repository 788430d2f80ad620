import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";

/** Each program that tests start, besides Node and sh, and the Debian package that holds it. */
const PROGRAMS = {
  chromium: "chromium",
  git: "git",
  nginx: "nginx",
  openssl: "openssl",
  prlimit: "util-linux",
  "prometheus-alertmanager": "prometheus-alertmanager",
  python3: "python3",
  "redis-server": "redis-server",
} as const;

/** What tests need of the machine, and how to get it. */
const FIXES = {
  ...Object.fromEntries(
    Object.entries(PROGRAMS).map(([name, debian]) => [
      name,
      `put ${name} in PATH; on Debian, sudo apt-get install ${debian}`,
    ]),
  ),
  Landlock: "run them on Linux 5.19 or later, with Landlock on",
  gitea: "put gitea in PATH; micromamba install --channel conda-forge gitea",
  uv: "put uv and uvx in PATH; micromamba install --channel conda-forge uv",
  root: "run them as root, which lets them try another user too",
};

export type Program = keyof typeof PROGRAMS | "gitea" | "uv";
export type Feature = "Landlock" | "root";

declare module "vitest" {
  interface TaskMeta {
    missingProgram?: Program | Feature;
  }
}

/** Ends a run with the tests that were left out for want of a program, and how to get it. */
export class LeftOutReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const lines: string[] = [];
    const tests = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    for (const [program, fix] of Object.entries(FIXES)) {
      const leftOut = tests.filter((test) => test.meta().missingProgram === program);
      if (leftOut.length === 0) continue;
      lines.push(
        `Left out for want of ${program}: ${leftOut.length} of the tests`,
        ...leftOut.map((test) => `  ${relative(".", test.module.moduleId)} > ${test.fullName}`).sort(),
        `  fix: ${fix}`,
        "",
      );
    }
    if (lines.length > 0) console.log(lines.join("\n"));
  }
}
