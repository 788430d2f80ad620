import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { needsFeature } from "../kit/programs.js";
import { evaluator, folderWith, processOf } from "./support.js";

test("a process that is given the config's folder cannot read, change or add an included file", async () => {
  needsFeature("Landlock");
  const empty = '{ "mcpServers": {} }';
  const at = folderWith({ "teams/a.json": empty, "one.json": empty, "notes.txt": "notes" });
  const include = ["teams/*.json", "one.json", "missing.json"];
  const config = { auth: AUTH, include, mcpServers: { s: evaluator({ args: [at()] }) } };
  const gateway = await runGateway(config, { folder: at() });
  const { read, write, fs, run } = await processOf(gateway.url, "alice");
  const pid = await run("return process.pid");
  writeFileSync(at("teams/later.json"), empty);
  gateway.reload();

  expect(await read(at("notes.txt"))).toBe("notes");
  for (const name of ["teams/a.json", "teams/later.json", "one.json"])
    expect(await read(at(name)), name).toBe("EACCES");
  for (const name of ["teams/a.json", "teams/new.json", "one.json", "missing.json"])
    expect(await write(at(name)), name).toBe("EACCES");
  expect(await fs("rename", at("teams"), at("moved"))).toBe("EACCES");
  expect(await run("return process.pid")).toBe(pid);
});
