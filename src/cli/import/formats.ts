import { dirname, resolve } from "node:path";
import { isRecord } from "../../util/is-record.js";
import { mapTexts } from "../edit/server-entry.js";
import { type Data, listOf, objectAt } from "./host-document.js";

/** Puts one server of a host into Manifold's keys. A key that it does not know is passed on, to be judged. */
export type Translation = (server: Data, file: string) => Data;

/** Keys that only concern Codex. Its `tools` holds approvals, where Manifold's holds names. */
const CODEX_ONLY = [
  "default_tools_approval_mode",
  "required",
  "startup_readiness",
  "supports_parallel_tool_calls",
  "tool_input_schema_max_bytes",
  "tools",
];

export const fromCodex: Translation = (server) => {
  const {
    env_vars: passed,
    http_headers: headers,
    env_http_headers: headerVariables,
    bearer_token: token,
    bearer_token_env_var: tokenVariable,
    http_headers_helper: headersHelper,
    enabled_tools: includeTools,
    disabled_tools: excludeTools,
    tool_timeout_sec: callSeconds,
    startup_timeout_sec: startSeconds,
    startup_timeout_ms: startMs,
    oauth_resource: resource,
    scopes,
    ...rest
  } = server;
  const variable = (name: unknown, fallback = ""): string => `\${${String(name)}${fallback}}`;
  const bearer = typeof tokenVariable === "string" ? variable(tokenVariable) : token;
  const milliseconds = (seconds: unknown): unknown =>
    Number(seconds) > 0 ? Math.ceil(Number(seconds) * 1000) : seconds;
  // Codex starts a server whether or not these are set.
  const inherited = listOf(passed)
    .map((each) => (isRecord(each) ? each.name : each))
    .map((name): [string, string] => [String(name), variable(name, ":-")]);
  return {
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => !CODEX_ONLY.includes(key))),
    env: withDefaults(rest.env, Object.fromEntries(inherited)),
    headers: withDefaults(headers, {
      ...mapTexts(objectAt(headerVariables), (name) => variable(name)),
      ...(typeof bearer === "string" && { Authorization: `Bearer ${bearer}` }),
    }),
    headersHelper,
    includeTools,
    excludeTools,
    timeoutMs: milliseconds(callSeconds),
    connectTimeoutMs: milliseconds(startSeconds) ?? startMs,
    oauth: (scopes ?? resource) ? { ...objectAt(rest.oauth), scopes, resource } : rest.oauth,
  };
};

export const fromOpencode: Translation = ({ command, environment, ...rest }, file) => {
  const [program, ...args] = listOf(command);
  const server = { command: program, args, env: environment, ...rest };
  return mapTexts(server, (text) =>
    text
      .replace(/(?<!\$)\{env:([^}]+)\}/g, "${$1}")
      .replace(
        /(?<!\$)\{file:([^}]+)\}/g,
        (_, path: string) => `\${file:${path.startsWith("~") ? path : resolve(dirname(file), path)}}`,
      ),
  );
};

/** Older versions of Zed keep the program in an object. */
export const fromZed: Translation = (server) => {
  if (!isRecord(server.command)) return server;
  const { path, ...rest } = server.command;
  return { ...server, command: path, ...rest };
};

/** What is not an object is left as it is, to be reported. */
function withDefaults(written: unknown, defaults: Data): unknown {
  return isRecord(written) || written === undefined ? { ...defaults, ...written } : written;
}
