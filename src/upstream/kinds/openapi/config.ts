import { unescape } from "node:querystring";
import { z } from "zod";
import { text, texts } from "../../../config/reader/fields.js";
import type { Section } from "../../../config/reader/section.js";
import { hasScheme } from "../../../config/reader/web-url.js";
import type { HttpEndpoint, NetworkSettings } from "../../../net/config.js";
import { HTTP_KEYS, readEndpoint, readUrl } from "../http/config.js";
import type { OperationFilter } from "./operation.js";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const { urls: _urls, ...ONE_ADDRESS_KEYS } = HTTP_KEYS;

export const OPENAPI_KEYS = {
  ...ONE_ADDRESS_KEYS,
  openapi: text.optional().describe("The URL or the path of a REST API's OpenAPI description."),
  includeTags: texts.optional().describe('With "openapi": only operations that have one of these tags.'),
  excludeTags: texts.optional().describe('With "openapi": no operation that has one of these tags.'),
  includeMethods: z
    .array(z.enum([...METHODS, ...METHODS.map((method) => method.toLowerCase())]))
    .optional()
    .describe('With "openapi": only operations that have one of these HTTP methods.'),
  slashArguments: texts.optional().describe('With "openapi": more arguments in a path that may hold a "/".'),
};

export interface OpenApiSettings {
  /** A file's absolute path, or how to fetch it. */
  readonly description: string | HttpEndpoint;
  /** Whether the description is on the API's origin, and so may be sent the API's credentials. */
  readonly isBesideApi: boolean;
  /** The entry's `url`. */
  readonly baseUrl: string | undefined;
  /** The API's. Without `url`, it is the root of the description's origin. */
  readonly endpoint: HttpEndpoint;
  readonly filter: OperationFilter;
  readonly slashArguments: readonly string[];
}

/** Gives `undefined` only after reporting an error. */
export function readOpenApi(
  entry: Section<typeof OPENAPI_KEYS>,
  defaults: NetworkSettings,
): OpenApiSettings | undefined {
  const { report, files } = entry.context;
  const filter = {
    includeTags: entry.find("includeTags"),
    excludeTags: entry.find("excludeTags"),
    includeMethods: entry.find("includeMethods")?.map((method) => method.toUpperCase()),
  };
  const common = { filter, slashArguments: entry.find("slashArguments") ?? [] };
  const written = entry.require("openapi");
  if (written === undefined) return undefined;
  const isUrl = hasScheme(written);
  if (!isUrl && !entry.has("url")) {
    const fix = 'add "url" with the API\'s base address, or start "openapi" with https://';
    report.error(entry.at("openapi"), 'a description in a file needs "url"', fix);
    return undefined;
  }
  const given = readEndpoint(entry, defaults, entry.has("url") ? "url" : "openapi");
  if (!given) return undefined;
  if (!entry.has("url")) {
    const endpoint = { ...given, url: new URL("/", given.url).href };
    return { description: given, isBesideApi: true, baseUrl: undefined, endpoint, ...common };
  }
  const description = isUrl ? readDescriptionUrl(entry, written, given) : files.resolve(written);
  const isBesideApi = typeof description === "object" && haveOneOrigin(description.url, given.url);
  return description
    ? { description, isBesideApi, baseUrl: given.url, endpoint: given, ...common }
    : undefined;
}

/** It gets the API's headers only on the API's origin. */
function readDescriptionUrl(
  entry: Section<typeof OPENAPI_KEYS>,
  written: string,
  api: HttpEndpoint,
): HttpEndpoint | undefined {
  const url = readUrl(written, "openapi", entry.at("openapi"), entry.context);
  if (!url) return undefined;
  const headers = haveOneOrigin(url.href, api.url) ? { ...api.headers } : {};
  if (url.username || url.password) {
    const login = Buffer.from(unescape(`${url.username}:${url.password}`)).toString("base64");
    entry.context.secrets.add(login);
    headers.authorization = `Basic ${login}`;
  }
  url.username = url.password = url.hash = "";
  return { ...api, url: url.href, headers };
}

function haveOneOrigin(one: string, other: string): boolean {
  return new URL(one).origin === new URL(other).origin;
}
