import { chmodSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { findNodeAtLocation, parseTree } from "jsonc-parser";
import { expect, test } from "vitest";
import { withoutProperty, withProperty } from "../../src/cli/edit/text.js";
import { loadConfig } from "../../src/config/load.js";
import { CONFIG, sandbox } from "./support.js";

test.each([
  ["{}", '{\n  "n": 1\n}'],
  ['{\n\t"a": 1 // one, two\n}', '{\n\t"a": 1, // one, two\n\t"n": 1\n}'],
  ['{\r\n  "a": 1,\r\n}', '{\r\n  "a": 1,\r\n  "n": 1\r\n}'],
  ["{ // none\n}", '{ // none\n  "n": 1\n}'],
])("a property is added to %j", (text, edited) => {
  expect(withProperty(text, parseTree(text)!, "n", 1)).toBe(edited);
});

test.each([
  ['{"n":1}', "{}"],
  ['{\n  "n": 1, // n\n  // a\n  "a": 1\n}', '{\n   // n\n  // a\n  "a": 1\n}'],
  ['{\n  "a": 1, // a\n  "n": 1\n}', '{\n  "a": 1 // a\n}'],
  ['{"n": 1 /* , */, "a": 1}', '{ /* , */ "a": 1}'],
])("a property is removed from %j", (text, edited) => {
  expect(withoutProperty(text, findNodeAtLocation(parseTree(text)!, ["n"])!.parent!)).toBe(edited);
});

test("add and remove keep comments, line endings, the mode and a link, though a variable is unset", async () => {
  const text =
    '\uFEFF{\r\n  // ours\r\n  "servers": {\r\n    "a": { "url": "${UNSET}" } // first\r\n  }\r\n}\r\n';
  const box = sandbox({ "real/config.json": text });
  chmodSync(box.path("real/config.json"), 0o640);
  symlinkSync("real/config.json", box.path(CONFIG));

  expect((await box.run("add", "My Files", "--", "npx", "-y", "files")).code).toBe(0);
  expect(box.read(CONFIG)).toContain('}, // first\r\n    "My Files": {\r\n      "command": "npx",\r\n');
  expect((await box.run("remove", "my-files")).code).toBe(0);
  expect(box.read(CONFIG)).toBe(text);
  expect(lstatSync(box.path(CONFIG)).isSymbolicLink()).toBe(true);
  expect(statSync(box.path(CONFIG)).mode & 0o777).toBe(0o640);
  expect(readdirSync(box.folder).sort()).toEqual([CONFIG, "gateway.config.work", "real"]);
});

test("add moves secrets to the env file", async () => {
  const box = sandbox({ [CONFIG]: { mcpServers: {} } });
  for (const name of ["a", "b"]) {
    const { stdout } = await box.run(
      "add",
      "--offline",
      name,
      "https://a.test/mcp",
      "-H",
      `X-Key: hunter2-${name}`,
    );
    expect(stdout + box.read(CONFIG)).not.toContain("hunter2");
  }
  expect(statSync(box.path("gateway.config.env")).mode & 0o777).toBe(0o600);
  expect(loadConfig(box.path(CONFIG), { env: {} }).config.servers).toMatchObject([
    { transport: { endpoint: { headers: { "x-key": "hunter2-a" } } } },
    { transport: { endpoint: { headers: { "x-key": "hunter2-b" } } } },
  ]);
});

test.each([
  ["remove githb", 1, 'did you mean "github"?'],
  ["remove github", 2, "matches no server"],
  ["add GitHub x", 1, "has that name"],
  ["add b ftp://a.test", 2, "not an http or https URL"],
  ["add b https://a.test -H hunter2", 1, "Name: value"],
  ["add b localhost:3000/mcp", 1, "no scheme"],
  ["add b docker run -e TOKEN=hunter2 image", 1, "must follow --"],
  ["add b server --stdio", 1, "fix: write add NAME"],
  ["check --strict", 2, "fails --strict"],
  ["check --json", 0, '"ok":true'],
  ["check --json -c missing.json", 2, '"problem":"the config file does not exist"'],
  ["help doctor", 0, "--timeout"],
])("%s exits with %i and changes nothing", async (line, exitCode, message) => {
  const text = JSON.stringify({
    mcpServers: { github: { command: "x", timeout: 1 } },
    access: [{ who: ["*"], allow: ["*"], deny: ["github/delete_*"] }],
  });
  const box = sandbox({ [CONFIG]: text });
  const { code, stdout, stderr } = await box.run(...line.split(" "));
  expect([code, stdout + stderr]).toEqual([exitCode, expect.stringContaining(message)]);
  expect(stdout + stderr).not.toContain("hunter2");
  expect([readdirSync(box.folder), box.read(CONFIG)]).toEqual([[CONFIG], text]);
});
