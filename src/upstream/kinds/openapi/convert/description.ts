import { unescape } from "node:querystring";
import { fingerprint } from "../../../../util/fingerprint.js";
import { isRecord } from "../../../../util/is-record.js";
import type { Conversion, ConversionTask, OperationFilter } from "../operation.js";
import { addRoute } from "../routes.js";
import {
  ApiDocument,
  ConversionError,
  objectOf,
  listOf,
  textOf,
  textsOf,
  type ApiObject,
} from "./document.js";
import { ReservedNames } from "./reserved.js";
import { ApiServers } from "./servers.js";
import { convertOperation } from "./tool.js";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options"];
const MAX_OPERATIONS = 20_000;
const MAX_PATH_LENGTH = 1000;
const MAX_NAME_LENGTH = 120;
/** The worker thread also serves other servers. */
const MAX_CONVERSION_MS = 20_000;

interface FoundOperation {
  name: string;
  readonly method: string;
  readonly path: string;
  readonly pathItem: ApiObject;
  readonly fields: ApiObject;
  readonly tags: readonly string[];
}

type Skipped = Conversion["skipped"][number];

/**
 * Gives the tools of a description, or why it has none.
 * @public The worker thread imports it by name.
 */
export function convertDescription(task: ConversionTask): Conversion | string {
  return attempt(() => convert(new ApiDocument(task.bytes), task));
}

function convert(document: ApiDocument, task: ConversionTask): Conversion {
  const dueAt = performance.now() + MAX_CONVERSION_MS;
  const servers = new ApiServers(document, task);
  const reserved = new ReservedNames(document, task);
  const skipped: Skipped[] = [];
  const found = findOperations(document, skipped);
  const routes = new Set<string>();
  const operations = new Map<string, string>();
  const tools: string[] = [];
  let size = 0;
  for (const each of found) {
    const { name, method, path, pathItem, fields } = each;
    const isWanted = isChosen(each, task.filter);
    const reason = attempt(() => {
      const template = servers.basePathFor(fields.servers ?? pathItem.servers) + path;
      const route = addRoute(routes, method, unescape(template.split(/[?#]/, 1)[0]!));
      if (!isWanted) return;
      const { tool, operation } = convertOperation(document, { ...each, template, route }, reserved);
      tools.push(JSON.stringify(tool));
      operations.set(name, JSON.stringify(operation));
      size += tools.at(-1)!.length + operations.get(name)!.length;
    });
    if (reason && isWanted) skipped.push({ name, reason });
    const fix = 'choose fewer with "includeTags"';
    if (size > task.maxListBytes)
      throw new ConversionError(
        `its tools are larger than limits.maxResponseBytes (${task.maxListBytes}): ${fix}`,
      );
    if (performance.now() > dueAt)
      throw new ConversionError(`its operations take over ${MAX_CONVERSION_MS / 1000} s to convert: ${fix}`);
  }
  const tags = new Set(found.flatMap((each) => each.tags));
  const { includeTags = [], excludeTags = [] } = task.filter;
  const { title, version } = objectOf(document.root.info);
  return {
    title: textOf(title)?.slice(0, 200) ?? "API",
    version: textOf(version)?.slice(0, 200) ?? "",
    basePath: servers.basePath,
    tools: new TextEncoder().encode(`[${tools.join(",")}]`),
    operations,
    routes,
    reservedQueryNames: reserved.inQuery,
    skipped,
    unknownTags: [...includeTags, ...excludeTags].filter((tag) => !tags.has(tag.toLowerCase())),
  };
}

/** What `work` gives, or the reason why it could not. */
function attempt<T>(work: () => T): T | string {
  try {
    return work();
  } catch (error) {
    if (error instanceof ConversionError) return error.message;
    throw error;
  }
}

/** All are named before any is chosen, so that a filter changes no name. */
function findOperations(document: ApiDocument, skipped: Skipped[]): FoundOperation[] {
  const found: FoundOperation[] = [];
  for (const [key, value] of Object.entries(objectOf(document.root.paths))) {
    if (key.startsWith("x-")) continue;
    const path = key.startsWith("/") ? key : `/${key}`;
    const pathItem =
      path.length > MAX_PATH_LENGTH ? "its path is too long" : attempt(() => document.resolve(value));
    if (typeof pathItem === "string")
      skipped.push({ name: path.slice(0, MAX_NAME_LENGTH), reason: pathItem });
    else found.push(...operationsAt(path, pathItem));
    if (found.length + skipped.length > MAX_OPERATIONS)
      throw new ConversionError(`it has more than ${MAX_OPERATIONS} operations`);
  }
  if (found.length + skipped.length === 0) throw new ConversionError("it describes no operations");
  // Neither keeps a name that two share, or a rule about one could come to mean the other.
  const counts = new Map<string, number>();
  for (const { name } of found) counts.set(name, (counts.get(name) ?? 0) + 1);
  for (const each of found)
    if (counts.get(each.name)! > 1) each.name += `_${fingerprint(`${each.method} ${each.path}`, 6)}`;
  return found;
}

function operationsAt(path: string, pathItem: ApiObject): FoundOperation[] {
  return METHODS.flatMap((method) => {
    const fields = pathItem[method];
    if (!isRecord(fields)) return [];
    const name = toolName(textOf(fields.operationId) ?? "") || toolName(`${method} ${path}`);
    const tags = textsOf(listOf(fields.tags).slice(0, 100)).map((tag) => tag.slice(0, 200).toLowerCase());
    return { name, method: method.toUpperCase(), path, pathItem, fields, tags };
  });
}

function toolName(text: string): string {
  const words = text.slice(0, MAX_PATH_LENGTH).split(/[^\w-]+/);
  return words.filter(Boolean).join("_").slice(0, MAX_NAME_LENGTH);
}

function isChosen({ method, tags }: FoundOperation, filter: OperationFilter): boolean {
  const hasTag = (tag: string): boolean => tags.includes(tag.toLowerCase());
  return (
    (filter.includeMethods?.includes(method) ?? true) &&
    (filter.includeTags?.some(hasTag) ?? true) &&
    !filter.excludeTags?.some(hasTag)
  );
}
