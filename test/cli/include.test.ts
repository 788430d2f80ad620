import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { startUpstream } from "../kit/upstream.js";
import { CONFIG, sandbox } from "./support.js";

const include = [{ path: "teams/*.json", allow: ["localAddresses"] }];

test("commands say which file a server is from, and a backup keeps who holds its name", async () => {
  const up = await startUpstream("modern", "http");
  const { run, folder, write, read } = sandbox({
    "teams/a.json": { mcpServers: { db: up.config } },
    "teams/b.json": "{",
  });
  const gateway = await runGateway({ include }, { folder });
  const [check, doctor, status, schema] = await Promise.all([
    run("check"),
    run("doctor"),
    run("status", "--url", gateway.url),
    run("schema", "--included"),
    run("backup", "saved.tar.gz"),
  ]);
  for (const { code, stdout } of [check, doctor, status]) {
    expect(code).not.toBe(0);
    expect(stdout).toContain("teams/b.json:1:2: an object is not closed");
  }
  expect(check.stdout).toContain("teams/a.json: db");
  expect(doctor.stdout).toMatch(/db: .*, from teams\/a.json/);
  expect(status.stdout).toMatch(/db +teams\/a.json +up/);
  const keys = Object.keys(JSON.parse(schema.stdout).properties.mcpServers.additionalProperties.properties);
  expect([keys.includes("url"), keys.includes("command")]).toEqual([true, false]);

  await gateway.stop();
  write("teams/b.json", read("teams/a.json"));
  write(CONFIG, { include, dataDir: "restored" });
  expect((await run("check")).stdout).toContain("neither has it");
  expect((await run("restore", "saved.tar.gz")).code).toBe(0);
  expect((await run("check")).stdout).toContain('the name "db" belongs to teams/a.json');
});
