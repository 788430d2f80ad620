import { KINDS } from "../upstream/kinds/index.js";
import type { KindDefaults, UpstreamKind } from "../upstream/kinds/kind.js";
import type { Shape } from "./reader/keys.js";
import type { Section } from "./reader/section.js";

/** The keys of all kinds. Their type hides them, since only a kind reads its own. */
export const KIND_KEYS: object = Object.assign({}, ...KINDS.map(({ keys }) => keys));
export const KIND_DEFAULT_KEYS: object = Object.assign({}, ...KINDS.map(({ defaults }) => defaults?.keys));

export const KIND_RESTRICTING_KEYS = KINDS.flatMap(({ restrictingKeys = [] }) => restrictingKeys);

export const MARKERS = [...new Set(KINDS.flatMap(({ markers }) => markers))];

/** The first kind with each marker, which is the one that an entry without `type` gets. */
const IMPLIED = KINDS.filter((kind) => kind === KINDS.find(({ markers }) => markers[0] === kind.markers[0]));

/** For messages: `"stdio", "http" or "sse"`, and `"command" or "url"`. */
export const KIND_TYPES = listed(
  KINDS.map(({ type }) => type),
  "or",
);
export const KIND_MARKERS = listed(
  IMPLIED.map(({ markers }) => markers[0]),
  "or",
);

/** Reads `type` in any host's spelling, such as `streamableHttp` or `streamable-http`. */
export function kindNamed(type: string): UpstreamKind | undefined {
  const name = type.toLowerCase().replace(/[-_ ]/g, "");
  return KINDS.find((kind) => kind.type === name || kind.typeAliases?.includes(name));
}

/** What the kinds make of `defaults`. It is read even if no server uses it, so that its errors show. */
export function readKindDefaults(
  section: Section<Shape>,
  env: NodeJS.ProcessEnv,
): ReadonlyMap<KindDefaults<unknown> | undefined, unknown> {
  const distinct = new Set(KINDS.map(({ defaults }) => defaults));
  return new Map([...distinct].map((defaults) => [defaults, defaults?.read(section, env)]));
}

/** The kind of a server's entry. Gives `undefined` only after reporting an error. */
export function readKind(entry: Section<Shape>): UpstreamKind | undefined {
  const fail = (key: string, problem: string, fix: string): undefined => {
    entry.context.report.error(entry.at(key), problem, fix);
    return undefined;
  };
  const present = MARKERS.filter((key) => entry.has(key));
  for (const { markers } of IMPLIED) {
    const [one, other] = markers.filter((key) => entry.has(key));
    if (other)
      return fail(other, `this server has both "${one}" and "${other}"`, `put every address in "${other}"`);
  }

  // One kind's marker may be an ordinary key of another.
  const fits = ({ markers, keys }: UpstreamKind): boolean =>
    markers.some((key) => entry.has(key)) && present.every((key) => Object.hasOwn(keys, key));
  const implied = KINDS.find(fits);
  if (implied === undefined) {
    const has =
      present.length > 0
        ? `both ${listed(present, "and")}`
        : `neither ${listed(
            IMPLIED.map(({ markers }) => markers[0]),
            "nor",
          )}`;
    const choices = IMPLIED.map(({ markers, purpose }) => `"${markers[0]}" ${purpose}`);
    return fail(present.at(-1) ?? MARKERS[0]!, `this server has ${has}`, `give ${choices.join(", or ")}`);
  }

  const written = entry.find("type") as string | undefined;
  const kind = written === undefined ? implied : kindNamed(written);
  if (kind && fits(kind)) return kind;
  const marker = implied.markers.find((key) => entry.has(key));
  if (kind) fail("type", `"type" does not go with "${marker}"`, `write "${implied.type}"`);
  else fail("type", '"type" names no transport that Manifold speaks', `write ${KIND_TYPES}`);
  // Reading on finds the server's other errors.
  return implied;
}

export function warnOfOtherKindsKeys(
  entry: Section<Shape>,
  { keys, markers, credentialsIn }: UpstreamKind,
): void {
  for (const key of Object.keys(KIND_KEYS)) {
    // Hosts write empty ones on every server.
    if (Object.hasOwn(keys, key) || !entry.has(key) || entry.at(key).children?.length === 0) continue;
    const fix = credentialsIn
      ? `remove it; such a server takes its settings in "${credentialsIn}"`
      : "remove it";
    entry.context.report.warn(
      entry.at(key),
      `"${key}" has no effect on a server with a "${markers[0]}"`,
      fix,
    );
  }
}

function listed(words: readonly string[], conjunction: string): string {
  const quoted = words.map((word) => `"${word}"`);
  return `${quoted.slice(0, -1).join(", ")} ${conjunction} ${quoted.at(-1)}`;
}
