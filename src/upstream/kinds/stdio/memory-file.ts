import { constants, copyFileSync, existsSync, linkSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { ancestorsOf, entriesOf, statOf } from "../../../sandbox/paths.js";
import { attempt } from "../../../util/attempt.js";
import { npmVariable } from "./packages/npmrc.js";
import { findCommand, type CommandLine } from "./packages/recipe.js";

const IN_PACKAGE = join("node_modules", "@modelcontextprotocol", "server-memory", "dist");

/**
 * The newest file that the memory server has kept inside its own package, as it does without an absolute path.
 * `relative` is the entry's path, if it gives one.
 */
export function fileInPackage(line: CommandLine, relative: string | undefined): string | undefined {
  const { command, args, cwd, env } = line;
  const npx = join(npmVariable(env, "cache") ?? join(env.HOME ?? homedir(), ".npm"), "_npx");
  const scripts = [findCommand(command, line) ?? [], args.map((arg) => resolve(cwd, arg))]
    .flat()
    .flatMap((path) => attempt(() => realpathSync(path)) ?? []);
  const own = scripts.map((path) => dirname(path)).filter((folder) => folder.endsWith(IN_PACKAGE));
  const projects = [cwd, ...ancestorsOf(cwd), ...entriesOf(npx).map(({ name }) => join(npx, name))];
  return (own.length > 0 ? own : projects.map((folder) => join(folder, IN_PACKAGE)))
    .flatMap((folder) =>
      (relative ? [relative] : ["memory.jsonl", "memory.json"]).map((name) => join(folder, name)),
    )
    .filter((file) => statOf(file)?.size)
    .sort((a, b) => statOf(b)!.mtimeMs - statOf(a)!.mtimeMs)[0];
}

/** Starts a memory from a copy of an earlier one, whole or not at all. Gives the file that it copied. */
export function copyUnlessPresent(find: () => string | undefined, to: string): string | undefined {
  const from = existsSync(to) ? undefined : find();
  if (from === undefined) return undefined;
  const draft = `${to}.${randomUUID()}.tmp`;
  mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  copyFileSync(from, draft, constants.COPYFILE_EXCL);
  try {
    linkSync(draft, to);
  } finally {
    rmSync(draft);
  }
  return from;
}
