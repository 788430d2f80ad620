// The official tools have a package of their own in ../tools. It is not a parent folder of the fixtures,
// so they still import the SDK versions that the rest of the tests use.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { installPinned } from "../../kit/install.js";
import { ROOT } from "../../kit/paths.js";

const TOOLS = join(ROOT, "test/conformance/tools");
const SUITE = join(TOOLS, "node_modules/@modelcontextprotocol/conformance");

export const SUITE_COMMAND = join(SUITE, "dist/index.js");
export const INSPECTOR_COMMAND = join(TOOLS, "node_modules/.bin/mcp-inspector");

export function installTools() {
  installPinned(TOOLS);
}

/** The suite's own list of the scenarios that a revision requires. */
export function readRequirements(revision) {
  const yaml = createRequire(join(TOOLS, "package.json"))("yaml");
  return yaml.parse(readFileSync(join(SUITE, "requirements", `${revision}.yaml`), "utf8"));
}
