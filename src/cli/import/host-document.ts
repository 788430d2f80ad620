import { extname } from "node:path";
import { type Node, parseTree } from "jsonc-parser";
import { type Document, propertiesOf, readDocument } from "../../config/reader/document.js";
import { readText, whyUnreadable } from "../../config/reader/files.js";
import { ConfigError } from "../../config/reader/issue.js";
import { Report } from "../../config/reader/report.js";
import { isRecord } from "../../util/is-record.js";

export type Data = Readonly<Record<string, unknown>>;

/** A host's JSON or TOML file, as JSON. Throws a `ConfigError` if it cannot be read. */
export async function readHostDocument(file: string): Promise<Document> {
  if (extname(file).toLowerCase() !== ".toml") return readDocument(file);
  const { parse, TomlError } = await import("smol-toml");
  try {
    return documentOf(file, parse(readText(file), { integersAsBigInt: "asNeeded" }));
  } catch (error) {
    // The parser's message quotes the lines around the mistake, which may hold a secret.
    const issue =
      error instanceof TomlError
        ? { line: error.line, column: error.column, problem: "this is not TOML", fix: TOML_ADVICE }
        : { line: 1, column: 1, problem: `the file ${whyUnreadable(error)}`, fix: FILE_ADVICE };
    throw new ConfigError([{ file, ...issue }]);
  }
}

const TOML_ADVICE =
  "set each key and table once, put text in straight quotes, and put a path with \\ in '...'";
const FILE_ADVICE = "give the path of a readable file, saved as UTF-8";

export function documentOf(file: string, data: object): Document {
  const text = JSON.stringify(data, (_, value: unknown) => (typeof value === "bigint" ? `${value}` : value));
  return { text, root: parseTree(text)!, report: new Report(file, text) };
}

/** The keys under which a number is text for a program or a server. */
const TEXT_KEYS = ["args", "command", "env", "environment", "headers", "http_headers"];

/** Under `TEXT_KEYS` a number keeps its digits as written, so that 1.10 does not become 1.1. */
export function dataOf(node: Node, text: string, key = ""): unknown {
  const asText = TEXT_KEYS.includes(key);
  if (node.type === "array") return node.children!.map((item) => dataOf(item, text, key));
  if (node.type === "object")
    return Object.fromEntries(
      propertiesOf(node).map(({ name, value }) => [name, dataOf(value, text, asText ? key : name)]),
    );
  const isScalar = node.type === "number" || node.type === "boolean";
  return asText && isScalar ? text.slice(node.offset, node.offset + node.length) : node.value;
}

/** The object at that path, or an empty one. */
export function objectAt(value: unknown, ...path: readonly string[]): Data {
  const found = path.reduce((each, key) => (isRecord(each) ? each[key] : undefined), value);
  return isRecord(found) ? found : {};
}

/** A list, where one value alone counts as a list of it. */
export function listOf(value: unknown): unknown[] {
  return value === undefined || value === null ? [] : [value].flat();
}
