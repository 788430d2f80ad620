import { IDENTITY_HEADERS } from "../auth/upstream/config.js";
import { whyUnusable } from "../upstream/kinds/http/headers.js";
import type { UpstreamKind } from "../upstream/kinds/kind.js";
import type { ServerConfig } from "./config.js";
import type { ConfigLocation } from "./reader/report.js";
import type { SectionOf } from "./reader/section.js";
import type { SERVER } from "./schema.js";

type AddedHeaders = Pick<ServerConfig, "identityHeaders" | "forwardHeaders">;

const HOST_CREDENTIALS = ["authorization", "cookie", "x-api-key"];

/** The headers that vary by request. Each has one source, so that a host cannot forge what the gateway says. */
export function readAddedHeaders(
  server: SectionOf<typeof SERVER>,
  kind: UpstreamKind,
  {
    transport: { endpoint, traits },
    credentials,
    isolation,
  }: Pick<ServerConfig, "transport" | "credentials" | "isolation">,
): AddedHeaders {
  const { report } = server.context;
  const identity = server.section("identityHeaders", IDENTITY_HEADERS);
  const parts = (["id", "user", "groups"] as const).filter((part) => identity.has(part));
  const forwarded = server.get("forwardHeaders");

  for (const [key, names] of [
    ["identityHeaders", parts],
    ["forwardHeaders", forwarded],
  ] as const) {
    if (names.length === 0) continue;
    if (!endpoint) {
      const fix = traits.startsProcess
        ? 'remove it; ${caller} in "env" or "args" tells a program who is calling'
        : "remove it";
      report.error(server.at(key), `"${key}" has no effect on a server with a "${kind.markers[0]}"`, fix);
    } else if (isolation === "shared") {
      const problem = `"${key}" differ by caller, but "isolation" is "shared"`;
      report.error(server.at(key), problem, 'set "isolation": "caller" on this server');
    }
  }
  if (!endpoint) return { identityHeaders: undefined, forwardHeaders: [] };

  const sources = new Map(
    Object.keys(endpoint.headers).map((name) => [spelling(name), '"headers" or the URL']),
  );
  const claim = (written: string, source: string, at: ConfigLocation): string => {
    const name = written.toLowerCase();
    const unusable = whyUnusable(name);
    if (unusable !== undefined) {
      report.error(at, unusable, "name another header, such as X-Team");
    } else if (source === "forwardHeaders" && HOST_CREDENTIALS.includes(name)) {
      const problem = `the header "${name}" holds a host's own credentials, which stop at the gateway`;
      report.error(at, problem, 'remove it; to call as each caller, use "credentials"');
    } else if (name.includes("*")) {
      report.error(at, `"${source}" takes exact names, not patterns`, "name each header in full");
    } else if (sources.has(spelling(name))) {
      report.error(
        at,
        `the header "${name}" is already set by ${sources.get(spelling(name))}`,
        "keep one of the two",
      );
    }
    sources.set(spelling(name), `"${source}"`);
    return name;
  };

  if (credentials) {
    const header = credentials.type === "token" ? credentials.header : "authorization";
    claim(header, "credentials", server.at("credentials", "header"));
  }
  const named = parts.flatMap((part): [string, string][] => {
    const name = identity.find(part);
    return name === undefined ? [] : [[part, claim(name, "identityHeaders", identity.at(part))]];
  });
  return {
    identityHeaders: named.length > 0 ? Object.fromEntries(named) : undefined,
    forwardHeaders: forwarded.map((name, index) =>
      claim(name, "forwardHeaders", server.at("forwardHeaders", index)),
    ),
  };
}

/** CGI and WSGI servers read X_User and X-User as one header. */
function spelling(name: string): string {
  return name.replaceAll("_", "-");
}
