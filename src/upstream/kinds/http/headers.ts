import type { z } from "zod";
import type { Section } from "../../../config/reader/section.js";

const VALID_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
/** Node would send Latin-1 too, but that is nearly always a no-break space pasted from a web page. */
const VALID_VALUE = /^[\t\x20-\x7e]*$/;

const BUILT_BY_GATEWAY = [
  "accept-encoding",
  "connection",
  "content-encoding",
  "content-length",
  "expect",
  "host",
  "keep-alive",
  "last-event-id",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
];
/** Also built by the gateway, but so common in hosts' files that refusing them would refuse those files. */
const REDUNDANT = ["accept", "content-type"];

const HOP_BY_HOP = ["proxy-authenticate", "proxy-authorization", "proxy-connection"];

/** Why a lower-case name cannot be given to a header of the author's choosing, if it cannot. */
export function whyUnusable(name: string): string | undefined {
  if (!VALID_NAME.test(name)) return "this is not a header's name";
  const isReserved =
    name.startsWith("mcp-") || [...BUILT_BY_GATEWAY, ...REDUNDANT, ...HOP_BY_HOP].includes(name);
  return isReserved ? `the header "${name}" belongs to one hop, and Manifold sets it itself` : undefined;
}

/** A server's headers, by lower-case name. */
export function readHeaders(server: Section<{ headers: z.ZodType }>): Map<string, string> {
  const { report, secrets, variables, via } = server.context;
  const headers = new Map<string, string>();
  const lines = new Map<string, number>();

  for (const { name: written, key, value: node } of server.entries("headers")) {
    const name = written.toLowerCase();
    const value = variables.withoutCaller(server.template(node), node)?.trim();
    if (!VALID_NAME.test(written)) {
      report.error(
        key,
        "this is not a header's name",
        'write "Name": "value", with no space or colon in the name',
      );
    } else if (name.startsWith("mcp-") || BUILT_BY_GATEWAY.includes(name)) {
      report.error(key, `Manifold sets the header "${written}" itself`, "remove it");
    } else if (REDUNDANT.includes(name)) {
      report.warn(key, `the header "${written}" is ignored: Manifold sets it itself`, "remove it");
    } else if (lines.has(name)) {
      report.error(
        key,
        `the header "${written}" is already set on line ${lines.get(name)}`,
        "keep one of the two",
      );
    } else if (value !== undefined && !VALID_VALUE.test(value)) {
      const problem = `the header "${written}" holds a character that is not printable ASCII`;
      report.error(node, problem, "remove line breaks and no-break spaces, and encode other text");
    } else if (value !== undefined) {
      headers.set(name, value);
      secrets.addNamed(name, [value]);
    }
    lines.set(name, report.lineOf(key));
  }
  if (via) headers.set("via", via);
  return headers;
}
