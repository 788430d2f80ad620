import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ConfigKeys } from "../../src/auth/config-keys.js";
import type { AuthConfig } from "../../src/auth/config.js";
import { type AuditFilter, readAudit } from "../../src/telemetry/audit-reader.js";
import { parsePeriod } from "../../src/telemetry/audit-time.js";
import { load, REPOSITORY } from "../config/support.js";
import { tempFolder, writeConfig } from "../kit/gateway.js";

const PROGRAM = `
  import { Command } from "commander";
  import { addAuditCommand } from "./dist/cli/audit.js";
  import { addKeyCommand } from "./dist/cli/key.js";
  const program = new Command();
  addAuditCommand(program);
  addKeyCommand(program);
  await program.parseAsync(process.argv.slice(1), { from: "user" });
  process.exit(0);`;

const run = (...args: string[]) =>
  promisify(execFile)(process.execPath, ["--input-type=module", "-e", PROGRAM, "--", ...args], {
    cwd: REPOSITORY,
    env: {},
    maxBuffer: 2 ** 26,
  });
const line = (day: number, fields: object): string =>
  `${JSON.stringify({ time: `2030-01-0${day}T12:00:00.000Z`, ...fields })}\n`;

function trail(): { dir: string; config: string } {
  const folder = tempFolder();
  const dir = join(folder, "data", "audit");
  mkdirSync(dir, { recursive: true });
  const bob = {
    caller: "user:https://idp s1",
    user: "bob@example.com",
    server: "files",
    name: "read\n\u001b[2J",
  };
  writeFileSync(join(dir, "audit-000009.jsonl"), `${line(2, bob)}{"time":"20\n`);
  writeFileSync(
    join(dir, "audit-000010.jsonl"),
    line(1, { caller: "key:ci", server: "git", name: "push" }) + line(3, { lost: 5 }),
  );
  return {
    dir,
    config: writeConfig({ mcpServers: {}, auth: { keys: [{ name: "a", key: "${UNSET}" }] } }, folder),
  };
}

test.each([
  [{}, [1, 2, 3]],
  [{ since: Date.UTC(2030, 0, 2), until: Date.UTC(2030, 0, 3) }, [2]],
  ...["ci", "key:ci", "key:*"].map((caller) => [{ caller }, [1, 3]]),
  ...["s1", "user:s1", "bob@*", "user:bob@example.com", "user:https://idp s1"].map((caller) => [
    { caller },
    [2, 3],
  ]),
  [{ server: "git", tool: "p*" }, [1, 3]],
  [{ server: "git", tool: "read*" }, [3]],
] as [AuditFilter, number[]][])("the filter %j finds days %j", async (filter, days) => {
  const found: number[] = [];
  for await (const { time } of readAudit(trail().dir, filter, () => {}))
    found.push(new Date(time).getUTCDate());
  expect(found).toEqual(days);
});

test.each([
  ["2h", "2030-03-10T10:00Z", 1],
  ["yesterday", "2030-03-09", 86_400_000],
  ["2030-01-31", "2030-01-31", 86_400_000],
  ["2030-01-31 09:00", "2030-01-31T09:00Z", 1],
  ["2030-01-31T09:00:00+02:00", "2030-01-31T07:00Z", 1],
])("%s starts at %s", (text, start, length) => {
  expect(parsePeriod(text, Date.UTC(2030, 2, 10, 12))).toEqual({
    start: Date.parse(start),
    end: Date.parse(start) + length,
  });
});

test.each(["", "5", "soon", "2030-02-30", "2030-01-01T25:00"])("%j is not a time", (text) => {
  expect(parsePeriod(text, 0)).toBeUndefined();
});

test("audit prints a safe table, without the config's secrets", async () => {
  const { stdout, stderr } = await run("audit", "--config", trail().config, "--since", "2030-01-02");
  expect(stdout.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^TIME +CALLER/),
    expect.stringMatching(/bob@example.com .* read\\n\\u001b\[2J/),
    expect.stringContaining("5 entries were lost"),
  ]);
  expect(stderr).toMatch(/^damaged lines skipped: 1\n2 entries /);
});

test("audit says how many entries it found, and in what period", async () => {
  const days = ["--since", "2030-01-04", "--until", "2030-01-04"];
  expect((await run("audit", "--dir", trail().dir, ...days)).stderr).toContain(
    "\n0 entries from 2030-01-04T00:00:00.000Z until 2030-01-05T00:00:00.000Z\n",
  );
});

test("audit says when the trail does not reach as far back as was asked", async () => {
  const dir = tempFolder();
  writeFileSync(join(dir, "audit-000007.jsonl"), `{"time":"20\n${line(2, {})}${line(4, {})}`);
  const notes = async (since: string) => (await run("audit", "--dir", dir, "--since", since)).stderr;
  expect(await notes("2030-01-01")).toContain("the trail begins at 2030-01-02T12:00:00.000Z");
  expect(await notes("2030-01-03")).not.toContain("begins");
});

test("audit's columns fit long names", async () => {
  const dir = tempFolder();
  const lines = ["a", "customer-segmentation"].map((server) => line(1, { server, name: "NAME" }));
  writeFileSync(join(dir, "audit-000001.jsonl"), lines.join(""));
  const rows = (await run("audit", "--dir", dir)).stdout.trimEnd().split("\n");
  expect(new Set(rows.map((row) => row.indexOf("NAME"))).size).toBe(1);
});

test("audit --json prints a long trail whole, up to the end of a day", async () => {
  const dir = tempFolder();
  const lines = line(1, { caller: "key:ci" }).repeat(20_000);
  writeFileSync(join(dir, "audit-000001.jsonl"), lines + line(2, {}));
  const { stdout } = await run("audit", "--dir", dir, "--json", "--until", "2030-01-01");
  expect(stdout.length).toBe(lines.length);
});

test("key prints an entry that loads and admits its key", async () => {
  const { key, entry } = JSON.parse(
    (await run("key", "ci", "--group", "a", "--group", "b", "--json")).stdout,
  );
  const { keys } = load({ auth: { keys: [entry] } }).config.auth as AuthConfig;
  expect(JSON.stringify(entry)).not.toContain(key);
  expect(new ConfigKeys(keys).find(key)).toMatchObject({ id: "key:ci", groups: ["a", "b"] });
});
