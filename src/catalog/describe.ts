import type { Host } from "../protocol/call.js";
import { Json } from "../json/json.js";
import * as mcp from "../protocol/mcp.js";
import { complete, type Outcome } from "../protocol/outcome.js";
import { shortened } from "../util/text.js";
import type { Catalog } from "./catalog.js";
import { hintMembers, mergeHints } from "./hints.js";
import type { ServerCatalog } from "./server-catalog.js";

/** Declared whether or not an upstream has them yet, since a host learns capabilities only once. */
const EVERY_FEATURE = Json.of({
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
});
const RELAYED_EXTENSIONS = Object.entries({
  [mcp.TASKS_EXTENSION]: {},
  [mcp.APPS_EXTENSION]: {},
  [mcp.SKILLS_EXTENSION]: { directoryRead: true },
});

/** Answers `server/discover`. */
export async function describe(catalog: Catalog, host: Host): Promise<Outcome> {
  const { limits } = catalog.services;
  const lists = await catalog.freshLists(host, (serverCatalog) => serverCatalog.description);
  const descriptions = lists.map(({ value }) => value);
  const own = host.endpoint === undefined ? undefined : descriptions[0];
  const description = own
    ? passedOn(own)
    : Json.of({
        capabilities: mergedCapabilities(descriptions),
        instructions: mergedInstructions(
          catalog.serverCatalogsFor(host),
          descriptions,
          limits.maxInstructionsLength,
        ),
      });
  const serverInfo = description.get("_meta")?.get(mcp.META_SERVER_INFO);
  const isNamed = serverInfo?.get("name")?.isString && serverInfo.get("version")?.isString;
  return complete(
    mcp.withMeta(description, { [mcp.META_SERVER_INFO]: isNamed ? serverInfo : mcp.IDENTITY }).with({
      supportedVersions: mcp.ALL_VERSIONS,
      ...hintMembers(mergeHints(lists, catalog.alwaysPrivate)),
    }),
  );
}

/** The gateway announces a change to a list even where the upstream cannot, as after an outage. */
function passedOn(description: Json): Json {
  const announced = (capability: Json): Json => capability.with({ listChanged: true });
  const given = description.get("capabilities") ?? Json.EMPTY;
  return description.with({
    capabilities: mcp.FEATURES.reduce((all, each) => all.update(each, announced), given),
  });
}

function mergedCapabilities(descriptions: readonly (Json | undefined)[]): Json {
  // An upstream that has not been heard from may turn out to have any of them.
  const offered = RELAYED_EXTENSIONS.filter(
    ([name]) =>
      name === mcp.APPS_EXTENSION ||
      descriptions.some((each) => !each || each.get("capabilities")?.get("extensions")?.get(name)),
  );
  return EVERY_FEATURE.with({ extensions: Object.fromEntries(offered) });
}

function heading({ source: { config } }: ServerCatalog): string {
  const naming = config.prefix
    ? `Its tools and prompts are named ${config.name}__<name>, and its URIs ${config.name}+<uri>.`
    : "Its names have no prefix.";
  return `## ${config.name}\n${naming}\n`;
}

/** Room is shared evenly, and what short texts leave over goes to the long ones. */
function mergedInstructions(
  serverCatalogs: readonly ServerCatalog[],
  descriptions: readonly (Json | undefined)[],
  maxLength: number,
): string | undefined {
  let room = maxLength;
  const sections = serverCatalogs.flatMap((serverCatalog, index) => {
    const text = descriptions[index]?.get("instructions")?.string?.trim();
    const head = heading(serverCatalog);
    // A heading is of no use without some text under it.
    if (!text || room < 2 * head.length) return [];
    room -= 2 * head.length;
    return { head, text };
  });
  room += sections.reduce((sum, { head }) => sum + head.length - "\n\n".length, 0);
  for (const [index, section] of sections.toSorted((a, b) => a.text.length - b.text.length).entries()) {
    section.text = shortened(section.text, Math.floor(room / (sections.length - index)));
    room -= section.text.length;
  }
  return sections.length > 0 ? sections.map(({ head, text }) => head + text).join("\n\n") : undefined;
}
