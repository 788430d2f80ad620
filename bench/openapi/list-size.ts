// node build/bench/openapi/list-size.js DESCRIPTION.json PYTHON, where PYTHON has FastMCP.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { convertDescription } from "../../src/upstream/kinds/openapi/convert/description.js";
import { ROOT } from "../../test/kit/paths.js";
import type { Tool } from "../data/catalog.js";

const FOLDER = join(ROOT, "bench/openapi");
const load = createRequire(join(FOLDER, "package.json"));
const { countTokens } = load("gpt-tokenizer/encoding/o200k_base");
const [path = "", python = "python3"] = process.argv.slice(2);
const bytes = readFileSync(path);
const description = JSON.parse(bytes.toString());

function report(name: string, tools: readonly Tool[]): void {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  const compiled = tools.filter(({ inputSchema }) => {
    try {
      return ajv.compile(inputSchema);
    } catch {
      return false;
    }
  });
  const tokens = (value: unknown): number => countTokens(JSON.stringify(value));
  const inputs = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  console.log(name, {
    tools: tools.length,
    compiled: compiled.length,
    tokens: tokens(tools),
    inputTokens: tokens(inputs),
  });
}

const own = convertDescription({
  bytes,
  baseUrl: "https://api.example.com",
  descriptionUrl: undefined,
  filter: { includeTags: undefined, excludeTags: undefined, includeMethods: undefined },
  configuredHeaders: [],
  maxListBytes: Infinity,
});
if (typeof own === "string") throw new Error(own);
report("Manifold", JSON.parse(Buffer.from(own.tools).toString()));
console.log("left out:", own.skipped);

// FastMCP does not read Swagger 2.0.
const upgraded =
  description.swagger && (await load("swagger2openapi").convertObj(description, { patch: true })).openapi;
const listed = execFileSync(python, [join(FOLDER, "fastmcp_list.py")], {
  input: JSON.stringify(upgraded ?? description),
  env: { ...process.env, FASTMCP_CHECK_FOR_UPDATES: "off" },
  maxBuffer: Infinity,
});
report("FastMCP", JSON.parse(listed.toString()));
