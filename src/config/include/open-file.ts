import { closeSync, constants, fstatSync, openSync, readSync, realpathSync } from "node:fs";
import { basename, dirname, sep } from "node:path";
import { COMMENTS, TOP_LEVEL_DIALECT } from "../dialects.js";
import { type Document, propertiesOf, readDocument } from "../reader/document.js";
import { decodeText, whyUnreadable } from "../reader/files.js";
import { ConfigError } from "../reader/issue.js";

const MAX_BYTES = 64 * 1024;
const OWN_KEYS = ["$schema", "mcpServers", ...TOP_LEVEL_DIALECT.aliases.keys(), "inputs", ...COMMENTS];

/** Throws a `ConfigError` unless it is a small, ordinary file that holds only servers. `shown` names it there. */
export function openIncludedFile(path: string, shown: string): Document {
  const document = readDocument(shown, readText(path, shown));
  const { root, report } = document;
  for (const { name, key } of propertiesOf(root)) {
    if (OWN_KEYS.includes(name)) continue;
    const problem = `an included file holds only "mcpServers", not ${JSON.stringify(name)}`;
    report.error(key, problem, 'put each server in "mcpServers", and other settings in the main config');
  }
  if (report.errors.length > 0) throw new ConfigError(report.errors);
  return document;
}

/**
 * Where the file really is, unless that is elsewhere. A link could otherwise show the gateway a file that its
 * author cannot read. Kubernetes links each file to one of the same name in a folder beside it, which passes.
 */
export function ownPathOf(path: string): string | undefined {
  const real = realpathSync(path);
  const isOwn = basename(real) === basename(path) && real.startsWith(realpathSync(dirname(path)) + sep);
  return isOwn ? real : undefined;
}

function readText(path: string, file: string): string {
  const refusal = (problem: string, fix: string): ConfigError =>
    new ConfigError([{ file, line: 1, column: 1, problem: `this file ${problem}`, fix }]);
  let descriptor: number | undefined;
  try {
    const real = ownPathOf(path);
    if (!real) throw refusal("is a link to another", 'put the file itself here, or name it in "include"');
    // Opening a named pipe would otherwise wait for a writer.
    descriptor = openSync(real, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    if (!fstatSync(descriptor).isFile()) throw refusal("is not an ordinary file", "replace it with one");
    const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
    const length = readSync(descriptor, buffer);
    if (length > MAX_BYTES) throw refusal(`is larger than ${MAX_BYTES} bytes`, "split it in two");
    return decodeText(buffer.subarray(0, length));
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    throw refusal(whyUnreadable(error), "put a readable file here, saved as UTF-8");
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
