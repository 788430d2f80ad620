import { expect, test } from "vitest";
import { CONFIG, sandbox } from "./support.js";

const SETTINGS = {
  envFile: ".env",
  secret: "${SECRET}",
  store: "${REDIS_URL}",
  listen: { port: "${PORT}" },
  auth: {
    keys: [
      { name: "ci", key: "${CI_KEY}", groups: ["eng"] },
      { name: "lead", hash: "${LEAD_HASH}", groups: ["leads"] },
      { name: "guest", key: "${file:guest.key}" },
    ],
    oidc: { issuer: "${ISSUER}", audience: "https://mcp.example.com/mcp" },
  },
  mcpServers: {
    db: {
      url: "https://${DB_HOST}:${DB_PORT}/mcp",
      headers: { Authorization: "Bearer $DB_TOKEN" },
      excludeTools: ["old"],
    },
    prod: { url: "${PROD_URL}", ca: "ca.pem" },
  },
  access: [{ who: ["group:eng"], allow: ["*"], deny: ["db/purge"] }],
  guards: [
    {
      name: "no-drop",
      on: ["db/sql"],
      when: "args.sql.matches('(?i)drop')",
      action: "deny",
      message: "Ask first",
    },
    { on: ["prod/*"], action: "approve", by: ["group:leads"] },
    { on: ["db/export"], action: "webhook", url: "${SCANNER}" },
    { on: ["db/*"], action: "redact", find: ["cards"] },
    { on: ["*"], action: "deny", dryRun: true },
  ],
};

test("check --no-secrets needs no variable or file, and still finds mistakes", async () => {
  const { run, write } = sandbox({ [CONFIG]: SETTINGS });
  expect((await run("check")).code).toBe(2);
  expect(await run("check", "--no-secrets", "--strict")).toMatchObject({ code: 0, stderr: "" });
  write(CONFIG, { ...SETTINGS, guards: [{ on: ["*"], when: "arg.a", action: "deny" }] });
  expect(await run("check", "--no-secrets")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"args"'),
  });
});

test("an included file's variables are not needed either", async () => {
  const { run } = sandbox({
    [CONFIG]: { ...SETTINGS, include: [{ path: "team.json", variables: ["TEAM_*"] }] },
    "team.json": {
      mcpServers: { crm: { url: "https://crm.example.com/mcp", headers: { "X-Key": "${TEAM_KEY}" } } },
    },
  });
  expect(await run("check", "--no-secrets", "--strict")).toMatchObject({ code: 0, stderr: "" });
  expect(await run("can", "key:ci", "crm/find", "--expect", "allow")).toMatchObject({ code: 0 });
});

test.each([
  [
    ["key:ci", "db/sql", "--args", '{"sql":"DROP t"}', "--expect", "deny"],
    0,
    /^deny: the guard no-drop refuses it: Ask first \(.*:1:\d+\)/,
  ],
  [["key:ci", "db/sql", "--args", '{"sql":"DROP t"}', "--expect", "allow"], 1, /expected allow/],
  [
    ["user:ann,group:eng", "db/sql", "--args", '{"sql":"a"}', "--expect", "redact"],
    0,
    /^allow: a rule.*redact.*dry run/s,
  ],
  [["key:ci", "db/purge"], 0, /^deny: a rule or view denies it \(.*:1:\d+\)/],
  [["key:ci", "db/old"], 0, /^deny: .*excludeTools/],
  [["key:lead", "db/sql"], 0, /^deny: no rule allows it/],
  [["group:eng", "prod/deploy", "--json"], 0, /"verdict":"approve".*"guard":"guards\[1\]"/],
  [["key:ci", "db/export"], 0, /^webhook: /],
  [["key:nobody", "db/sql"], 1, /No key is named/],
  [["key:ci", "bd/sql"], 1, /The servers are: db, prod/],
  [["key:ci", "db/sql", "--args", "[]"], 1, /must be a JSON object/],
])("can %j", async (args, code, output) => {
  const result = await sandbox({ [CONFIG]: SETTINGS }).run("can", ...args);
  expect(result.stdout + result.stderr).toMatch(output);
  expect(result.code).toBe(code);
});

test("can does not guess at a variable that a rule or guard needs", async () => {
  const guards = [{ on: ["*"], when: "args.path.isUnder('${ROOT}')", action: "deny" }];
  const result = await sandbox({ [CONFIG]: { ...SETTINGS, guards } }).run("can", "key:ci", "db/sql");
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("not set: ROOT") });
});
