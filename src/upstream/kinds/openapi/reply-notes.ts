import { STATUS_CODES } from "node:http";
import type { HttpResponse } from "../../../net/response.js";
import type { Operation } from "./operation.js";

const WORTH_SHOWING =
  /^(?:link|location|content-range|retry-after)$|next|cursor|total|pag(?:e|in)|continuation|has-?more/;
const NEVER_SHOWN = /^(?:set-cookie|connection|keep-alive|date)$/;
const NEXT_LINK = /<([^<>]*)>[^<]*?;\s*rel="?(?:\w+ )*next\b/;
const MAX_HEADER_LENGTH = 8192;

export function statusLine({ status }: HttpResponse): string {
  return `HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim();
}

/** What a model needs from a reply's headers, such as the way to the next page. `path` is the request's. */
export function headerNotes(response: HttpResponse, operation: Operation, path: string): string[] {
  const lines: string[] = [];
  for (const name in response.headers) {
    const isShown =
      operation.method === "HEAD"
        ? !NEVER_SHOWN.test(name)
        : WORTH_SHOWING.test(name) ||
          (name === "etag" && operation.parameters.some((each) => each.in === "header"));
    if (!isShown) continue;
    const value = response.header(name)!.slice(0, MAX_HEADER_LENGTH);
    const changes = name === "link" ? nextPageArguments(value, operation, path) : undefined;
    lines.push(changes ? `For the next page, call again with ${changes}` : `${name}: ${value}`);
  }
  return lines;
}

/** A model cannot follow a link, so it is given the arguments that differ. None if arguments cannot say it. */
function nextPageArguments(link: string, { parameters }: Operation, path: string): string | undefined {
  const sent = new URL(`http://api${path}`);
  const target = NEXT_LINK.exec(link)?.[1];
  const next = target === undefined ? null : URL.parse(target, sent.href);
  if (!next) return undefined;
  const changes: string[] = [];
  for (const name of new Set(next.searchParams.keys())) {
    const values = next.searchParams.getAll(name);
    if (values.join() === sent.searchParams.getAll(name).join()) continue;
    const parameter = parameters.find((each) => each.in === "query" && each.name === name);
    if (!parameter || values.length > 1) return undefined;
    const isNumber = parameter.isNumeric && /^(?:0|[1-9]\d*)$/.test(values[0]!);
    changes.push(`"${parameter.argument}": ${isNumber ? values[0] : JSON.stringify(values[0])}`);
  }
  return changes.length > 0 ? changes.join(", ") : undefined;
}
