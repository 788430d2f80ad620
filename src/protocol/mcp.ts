import { createRequire } from "node:module";
import { PACKAGE_ROOT } from "../util/package.js";
import { Json } from "../json/json.js";

export const MODERN_VERSION = "2026-07-28";
/** Newest first. */
export const LEGACY_VERSIONS: readonly string[] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
export const ALL_VERSIONS: readonly string[] = [MODERN_VERSION, ...LEGACY_VERSIONS];
export const FIRST_WITH_AUDIO = "2025-03-26";
/** The revision that brought choices with titles, multiple choice, and sampling messages of several blocks. */
export const FIRST_WITH_RICH_QUESTIONS = "2025-11-25";

export type Era = "modern" | "legacy";

export const HEADER_MISMATCH = -32020;
export const MISSING_CAPABILITY = -32021;
export const UNSUPPORTED_VERSION = -32022;
export const LEGACY_RESOURCE_NOT_FOUND = -32002;
export const LEGACY_URL_REQUIRED = -32042;

export const META_VERSION = "io.modelcontextprotocol/protocolVersion";
export const META_CLIENT_INFO = "io.modelcontextprotocol/clientInfo";
export const META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";
export const META_LOG_LEVEL = "io.modelcontextprotocol/logLevel";
export const META_SERVER_INFO = "io.modelcontextprotocol/serverInfo";
export const META_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId";

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";
export const CLIENT_CREDENTIALS_EXTENSION = "io.modelcontextprotocol/oauth-client-credentials";
export const APPS_EXTENSION = "io.modelcontextprotocol/ui";
export const SKILLS_EXTENSION = "io.modelcontextprotocol/skills";
export const APPS_MIME_TYPE = "text/html;profile=mcp-app";

export const VERSION = (createRequire(import.meta.url)(`${PACKAGE_ROOT}/package.json`) as { version: string })
  .version;
export const IDENTITY = Json.parse(Json.of({ name: "mcp-manifold", version: VERSION }).toBuffer(), 1);

/** What can announce a change. Resources, their templates and skills do so together. */
export type Feature = "tools" | "prompts" | "resources";
export const FEATURES: readonly Feature[] = ["tools", "prompts", "resources"];

/** Those that a server's description of itself declares. */
export function featuresIn(description: Json): Feature[] {
  return FEATURES.filter((feature) => description.get("capabilities")?.get(feature));
}

export interface ListKind {
  readonly method: string;
  /** The result's member that holds the items. */
  readonly field: string;
  /** The item's member that identifies it. */
  readonly identifier: "name" | "uri" | "uriTemplate";
  readonly feature: Feature;
  /** The extension that adds it, if one does. */
  readonly extension?: string;
}

export const TOOLS: ListKind = { method: "tools/list", field: "tools", identifier: "name", feature: "tools" };
export const PROMPTS: ListKind = {
  method: "prompts/list",
  field: "prompts",
  identifier: "name",
  feature: "prompts",
};
export const RESOURCES: ListKind = {
  method: "resources/list",
  field: "resources",
  identifier: "uri",
  feature: "resources",
};
export const TEMPLATES: ListKind = {
  method: "resources/templates/list",
  field: "resourceTemplates",
  identifier: "uriTemplate",
  feature: "resources",
};
export const SKILLS: ListKind = {
  method: "skills/list",
  field: "skills",
  identifier: "uri",
  feature: "resources",
  extension: SKILLS_EXTENSION,
};
export const LISTS: readonly ListKind[] = [TOOLS, PROMPTS, RESOURCES, TEMPLATES, SKILLS];
export const LIST_BY_METHOD: ReadonlyMap<string, ListKind> = new Map(
  LISTS.map((list) => [list.method, list]),
);

export function declaresList(capabilities: Json, { feature, extension }: ListKind): boolean {
  return (
    (extension ? capabilities.get("extensions")?.get(extension) : capabilities.get(feature)) !== undefined
  );
}

export const GET_SKILL = "skills/get";
export const READ_DIRECTORY = "resources/directory/read";

/** Whether the method only reads what is at its `uri`. */
export function readsUri(method: string): boolean {
  return method === "resources/read" || method === GET_SKILL || method === READ_DIRECTORY;
}

/** Whether what a request names is a URI or a template, not a tool or prompt. */
export function namesUri(method: string, params: Json): boolean {
  if (method !== "completion/complete") return readsUri(method);
  return params.get("ref")?.get("type")?.string === "ref/resource";
}

export const DISCOVER = "server/discover";
export const LISTEN = "subscriptions/listen";

/** Whether the method only asks what a server has to offer. */
export function isListing(method: string): boolean {
  return method === DISCOVER || LIST_BY_METHOD.has(method);
}

export function listChangedMethod(feature: Feature): string {
  return `notifications/${feature}/list_changed`;
}

/** Whether a server may answer the method with a question. */
export function mayAsk(method: string): boolean {
  return method === "tools/call" || method === "prompts/get" || method === "resources/read";
}

export function takesArguments(method: string): boolean {
  return method === "tools/call" || method === "prompts/get";
}

export function isTaskMethod(method: string): boolean {
  return method === "tasks/get" || method === "tasks/update" || method === "tasks/cancel";
}

const CORE_REQUESTS =
  /^(?:initialize|ping|(?:tools|prompts|resources|completion|logging|tasks|subscriptions|server|sampling|elicitation|roots|notifications)\/.*)$/i;
const CORE_NOTIFICATIONS =
  /^notifications\/(?:message|progress|cancelled|initialized|tasks|(?:tools|prompts|resources|tasks|subscriptions|elicitation|roots)\/.*)$/;

/** Whether the method could belong to an extension that the gateway does not know. */
export function isExtensionMethod(method: string): boolean {
  return /^[!-~]{1,256}$/.test(method) && !CORE_REQUESTS.test(method);
}

export function isCoreNotification(method: string): boolean {
  return CORE_NOTIFICATIONS.test(method);
}

const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** `"default"` leaves the choice to the server; `undefined` wants no logs. */
export type LogWish = LogLevel | "default" | undefined;

export function asLogLevel(value: Json | undefined): LogLevel | undefined {
  const level = value?.string;
  return LOG_LEVELS.find((known) => known === level);
}

export function wantsLog(wish: LogWish, level: LogLevel | undefined): boolean {
  if (wish === undefined || level === undefined) return false;
  return wish === "default" || LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(wish);
}

/** A copy with `_meta` changed. If that leaves `_meta` empty, it goes. */
export function withMeta(holder: Json, changes: Readonly<Record<string, unknown>>): Json {
  const meta = holder.get("_meta") ?? Json.EMPTY;
  const changed = meta.with(changes);
  if (changed === meta) return holder;
  return holder.with({ _meta: changed.isEmpty ? undefined : changed });
}

const MAX_HOST_NAME = 64;

/** A host's name for itself, from its `clientInfo`. */
export function nameIn(clientInfo: Json | undefined): string | undefined {
  return clientInfo?.get("name")?.string?.slice(0, MAX_HOST_NAME);
}
