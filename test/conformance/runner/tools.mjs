// The official tools have a package of their own in ../tools. It is not a parent folder of the fixtures,
// so they still import the SDK versions that the rest of the tests use.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ROOT } from "../../kit/paths.js";

const TOOLS = join(ROOT, "test/conformance/tools");
const SUITE = join(TOOLS, "node_modules/@modelcontextprotocol/conformance");

export const SUITE_COMMAND = join(SUITE, "dist/index.js");
export const INSPECTOR_COMMAND = join(TOOLS, "node_modules/.bin/mcp-inspector");

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled([name, version]) {
  const manifest = join(TOOLS, "node_modules", name, "package.json");
  return existsSync(manifest) && readJson(manifest).version === version;
}

export function installTools() {
  const { dependencies } = readJson(join(TOOLS, "package.json"));
  if (Object.entries(dependencies).every(isInstalled)) return;
  execSync("npm ci --prefix . --ignore-scripts --no-audit --no-fund", { cwd: TOOLS, stdio: "inherit" });
}

/** The suite's own list of the scenarios that a revision requires. */
export function readRequirements(revision) {
  const yaml = createRequire(join(TOOLS, "package.json"))("yaml");
  return yaml.parse(readFileSync(join(SUITE, "requirements", `${revision}.yaml`), "utf8"));
}
