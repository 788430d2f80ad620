import { Json } from "../json/json.js";
import { APPS_EXTENSION, APPS_MIME_TYPE, TASKS_EXTENSION } from "./mcp.js";

/** A host's capabilities, cut down to those that the gateway relays, as a set of the flags below. */
export type Profile = number;

export const NO_CAPABILITIES: Profile = 0;
export const FORM_ELICITATION: Profile = 1;
export const URL_ELICITATION: Profile = 2;
const SAMPLING: Profile = 4;
const SAMPLING_TOOLS: Profile = 8;
const SAMPLING_CONTEXT: Profile = 16;
export const ROOTS: Profile = 32;
export const APPS: Profile = 64;
export const TASKS: Profile = 128;
export const ALL_CAPABILITIES: Profile = 255;

/** What can be declared with empty objects alone, which is all that the oldest servers accept. */
export const BARE_CAPABILITIES: Profile = FORM_ELICITATION | SAMPLING | ROOTS;

const MAX_APP_TYPES = 100;

export function profileOf(capabilities: Json): Profile {
  let profile = NO_CAPABILITIES;
  const elicitation = capabilities.get("elicitation");
  if (elicitation?.isObject) {
    if (elicitation.get("url")?.isObject) profile |= URL_ELICITATION;
    if (elicitation.get("form")?.isObject || !(profile & URL_ELICITATION)) profile |= FORM_ELICITATION;
  }
  const sampling = capabilities.get("sampling");
  if (sampling?.isObject) profile |= SAMPLING;
  if (sampling?.get("tools")?.isObject) profile |= SAMPLING_TOOLS;
  if (sampling?.get("context")?.isObject) profile |= SAMPLING_CONTEXT;
  if (capabilities.get("roots")?.isObject) profile |= ROOTS;
  const extensions = capabilities.get("extensions");
  const appTypes = extensions?.get(APPS_EXTENSION)?.get("mimeTypes")?.items(MAX_APP_TYPES);
  if (appTypes?.some((type) => type.string === APPS_MIME_TYPE)) profile |= APPS;
  if (extensions?.get(TASKS_EXTENSION)?.isObject) profile |= TASKS;
  return profile;
}

function declare(profile: Profile): Json {
  const when = (flags: Profile, value: object = {}): object | undefined =>
    profile & flags ? value : undefined;
  // An empty object means forms alone, and is the only spelling that older servers know.
  const modes = when(URL_ELICITATION, { form: when(FORM_ELICITATION), url: {} });
  const capabilities = Json.of({
    elicitation: modes ?? when(FORM_ELICITATION),
    sampling: when(SAMPLING, { tools: when(SAMPLING_TOOLS), context: when(SAMPLING_CONTEXT) }),
    roots: when(ROOTS),
    extensions: when(APPS | TASKS, {
      [APPS_EXTENSION]: when(APPS, { mimeTypes: [APPS_MIME_TYPE] }),
      [TASKS_EXTENSION]: when(TASKS),
    }),
  });
  return Json.parse(capabilities.toBuffer(), Infinity);
}

const DECLARATIONS: readonly Json[] = Array.from({ length: ALL_CAPABILITIES + 1 }, (_, flags) =>
  declare(flags),
);

export function capabilitiesOf(profile: Profile): Json {
  return DECLARATIONS[profile]!;
}

/** What a host needs in order to answer a question; `undefined` if MCP has no such question. */
export function profileToAnswer(method: string | undefined, params: Json | undefined): Profile | undefined {
  switch (method) {
    case "elicitation/create":
      return params?.get("mode")?.string === "url" ? URL_ELICITATION : FORM_ELICITATION;
    case "sampling/createMessage":
      return params?.get("tools") || params?.get("toolChoice") ? SAMPLING | SAMPLING_TOOLS : SAMPLING;
    case "roots/list":
      return ROOTS;
    default:
      return undefined;
  }
}

export function hasUnknownMode(method: string | undefined, params: Json | undefined): boolean {
  const mode = params?.get("mode")?.string ?? "form";
  return method === "elicitation/create" && mode !== "form" && mode !== "url";
}

export function covers(profile: Profile, needed: Profile): boolean {
  return (profile & needed) === needed;
}
