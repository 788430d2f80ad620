import { isDeepStrictEqual } from "node:util";
import type { Node } from "jsonc-parser";
import type { Config, ServerConfig } from "./config.js";
import { KIND_RESTRICTING_KEYS, MARKERS } from "./kinds.js";
import { revised } from "./fingerprint.js";
import { type Property, propertiesOf } from "./reader/document.js";
import { readEnvFile } from "./reader/env-file.js";
import { Section, type SectionOf } from "./reader/section.js";
import { SERVER, TOP_LEVEL } from "./schema.js";
import { isOn } from "./servers.js";
import { namespaceOf } from "./reader/slug.js";
import { suggestKey } from "./reader/suggest.js";
import { readToolSettings } from "../catalog/config.js";

type Top = SectionOf<typeof TOP_LEVEL>;
type Filters = Partial<Omit<ReturnType<typeof readToolSettings>, "tools">>;

/** The keys that withhold something, and those of a rule, which get written in a server for the same end. */
const RESTRICTING_KEYS = [
  "disabled",
  "enabled",
  "pin",
  "includeTools",
  "excludeTools",
  "disabledTools",
  "readOnlyTools",
  "trustAnnotations",
  "tools",
  "access",
  "allow",
  "deny",
];

/** A server whose entry has a mistake. */
export interface BrokenServer {
  readonly name: string;
  /** Absent if the entry switches the server off, or may be meant to withhold something that it does not say. */
  readonly filters: Filters | undefined;
}

/** The servers to blame for the errors reported so far. `undefined` if any error is not one server's alone. */
export function findBrokenServers(
  top: Top,
  isAdmitted: (key: string) => boolean,
  kind = SERVER,
): BrokenServer[] | undefined {
  const { report } = top.context;
  const entries = propertiesOf(top.at("mcpServers"));
  const errorsIn = ({ key }: Property): number => report.errorsWithin(key.parent!);
  const broken = entries.filter((entry) => errorsIn(entry) > 0);
  const explained = broken.reduce((sum, entry) => sum + errorsIn(entry), 0);
  if (!top.has("mcpServers") || explained < report.errors.length) return undefined;
  if (broken.some((entry) => holdsAnothersSetting(entry, top))) return undefined;

  return [...new Set(broken.map(({ name }) => namespaceOf(name)))].map((name) => {
    const [filters, ...others] = entries
      .filter((entry) => namespaceOf(entry.name) === name)
      .map((entry) => (isAdmitted(entry.name) ? readFilters(entry.value, top, kind) : undefined));
    // Of two entries under one name, either may be the running server's.
    return { name, filters: others.every((each) => isDeepStrictEqual(each, filters)) ? filters : undefined };
  });
}

/** The running server under the entry's new filters, or `undefined` if it must not be served. */
export function lastGoodServer(
  { name, filters }: BrokenServer,
  running: Config,
  auth: Config["auth"],
  file?: string,
): ServerConfig | undefined {
  const server = running.servers.find((each) => each.name === name && each.file === file);
  if (!server || !filters) return undefined;
  // Callers' credentials were checked against the way in which callers were told apart then.
  const isPerCaller = server.credentials !== undefined && server.credentials.type !== "clientCredentials";
  if (isPerCaller && !isDeepStrictEqual(signInOf(running.auth), signInOf(auth))) return undefined;
  return revised(server, filters, auth);
}

function signInOf(auth: Config["auth"]): unknown {
  return typeof auth === "object" ? { oidc: auth.oidc } : auth;
}

/** A misplaced brace can move `access` into a server, or a filter out of one. The rest is then not as meant. */
function holdsAnothersSetting({ name, value }: Property, top: Top): boolean {
  const isServerKey = (key: string): boolean => Object.hasOwn(SERVER.shape, key);
  const isMissingAtTop = (key: string): boolean =>
    Object.hasOwn(TOP_LEVEL.shape, key) && !top.has(key as keyof typeof TOP_LEVEL.shape);
  const keys = propertiesOf(value).map((property) => property.name);
  const isServer = MARKERS.some((key) => keys.includes(key));
  if (!isServer && (isServerKey(name) || isMissingAtTop(name))) return true;
  return propertiesOf(value).some(
    ({ name: key, key: at }) =>
      !isServerKey(key) && isMissingAtTop(key) && top.context.report.errorsWithin(at) > 0,
  );
}

function readFilters(entry: Node, top: Top, kind: typeof SERVER): Filters | undefined {
  const { report, text, variables } = top.context;
  const written = Section.open(entry, kind, top.context);
  if (!written || !isOn(written)) return undefined;
  const { tools: _, ...filters } = readToolSettings(
    written.withVariables(variables.overriddenBy(readEnvFile(written))),
  );
  const lacksVariables = written.has("envFile") && report.errorsWithin(written.at("envFile")) > 0;
  const isUnreadable = ({ name, key, value }: Property): boolean => {
    if (name === "transport") return propertiesOf(value).some(isUnreadable);
    // As an object, "tools" only renames and describes.
    if (name === "tools" && value.type === "object") return false;
    const meant = suggestKey(name, [...RESTRICTING_KEYS, ...KIND_RESTRICTING_KEYS]);
    if (meant === undefined) return false;
    if (KIND_RESTRICTING_KEYS.includes(meant)) return true;
    const hasVariable = text.slice(value.offset, value.offset + value.length).includes("$");
    return report.errorsWithin(key.parent!) > 0 || (lacksVariables && hasVariable);
  };
  return propertiesOf(entry).some(isUnreadable) ? undefined : filters;
}
