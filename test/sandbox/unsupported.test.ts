import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Child } from "../kit/child.js";
import { AUTH } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { needsFeature } from "../kit/programs.js";
import { evaluator, folderWith, hostOf, processOf, restricted } from "./support.js";

const BOTH_WAYS = /Linux 5\.19 or later with Landlock on, or set \\?"sandbox\\?": false/;

function withoutLandlock() {
  needsFeature("Landlock");
  const file = folderWith()("gateway.json");
  const mcpServers = { confined: evaluator(), s: evaluator({ sandbox: false }) };
  writeFileSync(file, JSON.stringify({ auth: AUTH, dataDir: "data", mcpServers }));
  return (...args: string[]) => [
    ...restricted("no-landlock"),
    process.execPath,
    CLI,
    ...args,
    "--config",
    file,
  ];
}

test("without Landlock, only the server that asks for no sandbox starts, and it has its homes", async () => {
  const lines: string[] = [];
  const child = new Child("gateway", withoutLandlock()("serve", "--port", "0"), {
    onLine: (line) => lines.push(line),
  });
  onTestFinished(async () => {
    await child.stop();
  });
  const url = `http://127.0.0.1:${/listening on \S+:(\d+)/.exec(await child.says("listening on"))![1]}/mcp`;
  expect((await (await processOf(url, "alice")).env()).HOME).toContain("homes/key-alice/s");
  expect(await (await hostOf(url, "alice")).toolNames()).toEqual(["s__run"]);
  expect(lines.join("\n")).toMatch(BOTH_WAYS);
});

test("check and doctor say so, with both ways out", () => {
  const command = withoutLandlock();
  const run = (...args: string[]) => {
    const [program, ...rest] = command(...args, "--json");
    return JSON.parse(spawnSync(program!, rest, { encoding: "utf8" }).stdout);
  };
  expect(run("check").warnings).toMatchObject([
    { problem: expect.stringContaining("Landlock is missing"), fix: expect.stringMatching(BOTH_WAYS) },
  ]);
  expect(run("doctor").servers).toMatchObject([
    { status: "failed", findings: [{ code: "cannot_confine", fix: expect.stringMatching(BOTH_WAYS) }] },
    { status: "ok" },
  ]);
});
