import { expect, test } from "vitest";
import { load, summary } from "../config/support.js";
import { AUTH } from "../kit/gateway.js";

function warningsFor(server: object, settings: object = {}) {
  const config = { dataDir: "state/data", mcpServers: { s: { command: "server", ...server } }, ...settings };
  return load(config, { files: { "work/a": "", "state/data/a": "" } }).warnings.map(summary);
}

test.each([
  [{ args: ["."] }, "config"],
  [{ args: ["--root=/"] }, "config"],
  [{ env: { ROOT: "${workspaceFolder}" } }, "config"],
  [{ cwd: ".." }, "config"],
  [{ args: ["state"] }, "data folder"],
  [{ args: ["${dataDir}"] }, "data folder"],
])("an unconfined server with %j is said to reach the gateway's %s", (server, what) => {
  expect(warningsFor(server)).toEqual([
    expect.stringContaining(`holds the gateway's ${what}, so its callers may reach the gateway's secrets`),
  ]);
});

test("a confined one is said to be unable to make files there", () => {
  expect(warningsFor({ args: ["."] }, { auth: AUTH })).toEqual([expect.stringContaining("it cannot create")]);
});

test.each([
  [{ args: ["work", "${dataDir}/a", "${caller}"], cwd: "work" }, {}],
  [{ args: ["${dataDir}"], cwd: "." }, { auth: AUTH }],
])("%j gets no warning with %j", (server, settings) => {
  expect(warningsFor(server, settings)).toEqual([]);
});
