import { hash } from "node:crypto";
import type { Config } from "../config/config.js";
import { isRecord } from "../util/is-record.js";

type ItemKind = "key" | "rule" | "rate-limit" | "guard" | "server" | "view" | "include" | "setting";

/** One part of a config, with a digest in place of each text. */
export interface ConfigItem {
  readonly kind: ItemKind;
  readonly name: string;
  /** Its name is only its position, which changes when another is put before it. */
  readonly isUnnamed?: boolean | undefined;
  readonly file?: string | undefined;
  readonly digests: Readonly<Record<string, string>>;
}

export interface ConfigChange {
  readonly item: ConfigItem;
  readonly outcome: "added" | "changed" | "removed" | "moved";
  /** The names of the settings that differ. */
  readonly settings?: readonly string[] | undefined;
}

/** What is in force. A key that is new to `Config` is covered as a setting. */
export function itemsOf(config: Config): ConfigItem[] {
  const { auth, access, rateLimits, guards, servers, views, included, ...rest } = config;
  const { file: _, files: __, secrets: ___, ...settings } = rest;
  const { keys = [], ...authSettings } = typeof auth === "object" ? auth : {};
  const unnamed = (kind: ItemKind, name: string, values: object): ConfigItem => ({
    ...item(kind, name, values),
    isUnnamed: true,
  });
  const allSettings = {
    ...settings,
    // With no rules everyone may use everything, and with an empty list nobody may use anything.
    access: access && true,
    auth: auth && typeof auth,
    ...Object.fromEntries(Object.entries(authSettings).map(([key, value]) => [`auth.${key}`, value])),
  };
  return [
    ...keys.map(({ name, ...key }) => item("key", name, key)),
    ...(access ?? []).map((rule, index) => unnamed("rule", `access[${index}]`, rule)),
    ...rateLimits.map((limit, index) => unnamed("rate-limit", `rateLimits[${index}]`, limit)),
    ...guards.map(({ name, ...guard }, index) =>
      (name === `guards[${index}]` ? unnamed : item)("guard", name, guard),
    ),
    ...servers.map(({ name, transport, fingerprint: _fingerprint, hasAuth: _hasAuth, ...server }) => {
      const { settings: own, launches } = transport.fingerprintInput;
      // A program's command, arguments and environment are known only as a function of the caller.
      const launch = Array.isArray(launches) && (launches[0] as object);
      return { ...item("server", name, { ...server, ...own, ...launch }, included?.via), file: server.file };
    }),
    ...views.map(({ name, ...view }) => item("view", name, view)),
    ...[...(included?.files ?? [])].map(([file, { grants }]) => item("include", file, grants)),
    ...Object.entries(allSettings).flatMap(([name, value]) =>
      value === undefined ? [] : item("setting", name, isRecord(value) ? value : { "": value }),
    ),
  ];
}

export function changesBetween(before: readonly ConfigItem[], after: readonly ConfigItem[]): ConfigChange[] {
  const earlier = new Map<ConfigItem, ConfigItem>();
  const removed = new Set(before);
  const pairBy = (identify: (item: ConfigItem) => string | undefined): void => {
    const keyOf = (item: ConfigItem): string =>
      `${item.kind} ${item.isUnnamed ? identify(item) : `"${item.name}`}`;
    const candidates = new Map<string, ConfigItem[]>();
    for (const item of removed) {
      const key = keyOf(item);
      if (!candidates.get(key)?.push(item)) candidates.set(key, [item]);
    }
    for (const item of after) {
      const match = earlier.has(item) ? undefined : candidates.get(keyOf(item))?.shift();
      if (match && removed.delete(match)) earlier.set(item, match);
    }
  };
  // An unnamed item is the same one if nothing differs, or else if it is about the same callers and tools.
  pairBy(({ digests }) => canonical(digests));
  pairBy(({ digests: { who, on } }) => `${who} ${on}`);
  pairBy(({ name }) => name);

  // Guards act in their order.
  const keptGuards = before.filter((item) => item.kind === "guard" && !removed.has(item));
  let guardIndex = 0;
  const changes = after.flatMap((item): ConfigChange | [] => {
    const old = earlier.get(item);
    if (!old) return { item, outcome: "added" };
    const hasMoved = item.kind === "guard" && keptGuards[guardIndex++] !== old;
    const names = Object.keys({ ...old.digests, ...item.digests });
    const settings = names.filter((name) => old.digests[name] !== item.digests[name]);
    if (settings.length > 0) return { item, outcome: "changed", settings: settings.filter(Boolean) };
    return hasMoved ? { item, outcome: "moved" } : [];
  });
  return [...changes, ...[...removed].map((item): ConfigChange => ({ item, outcome: "removed" }))];
}

/** `via` is a header that the gateway adds. It follows the machine's name, and is no part of the config. */
function item(kind: ItemKind, name: string, values: object, via = ""): ConfigItem {
  // `at` is a line number, which any edit above it changes.
  const entries = Object.entries(values).filter(([key, value]) => key !== "at" && value !== undefined);
  return {
    kind,
    name,
    digests: Object.fromEntries(entries.map(([key, value]) => [key, digestOf(value, via)])),
  };
}

function digestOf(value: unknown, without: string): string {
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return hash("sha256", canonical(value)?.replaceAll(without, "") ?? "", "base64url").slice(0, 16);
}

/** JSON in which the order of keys makes no difference. */
function canonical(value: unknown): string | undefined {
  return JSON.stringify(value, (_, part: unknown) => {
    if (part instanceof Set) return [...part];
    if (!isRecord(part)) return part;
    const entries: [string, unknown][] = part instanceof Map ? [...part] : Object.entries(part);
    return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}
