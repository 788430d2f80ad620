import type { Limits, ServerConfig } from "../config/config.js";
import type { Clock } from "../util/clock.js";
import { Json } from "../json/json.js";
import { errorCode, METHOD_NOT_FOUND } from "../protocol/jsonrpc.js";
import { DISCOVER } from "../protocol/mcp.js";
import { asFailure, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Codec } from "./archive.js";
import { hintsOf } from "./hints.js";
import { areSamePages, ServerList, type ServerListOptions } from "./server-list.js";
import type { PinFilter } from "./definition-history.js";

/** Pages in a row that bring nothing new, after which a list is taken to be going in circles. */
const MAX_EMPTY_PAGES = 100;
/** What a list takes in memory with its tables and serialised forms, as a multiple of its size. */
const MEMORY_FACTOR = 4;
const UNSUPPORTED_TTL_MS = 300_000;

export type ListSender = (method: string, params: Json) => Promise<Outcome>;

export interface LoadedList<T> {
  readonly kind: "loaded";
  readonly value: T;
  readonly expiresAt: number;
  readonly isPrivate: boolean;
  readonly bytes: number;
  readonly requests: number;
}

/** Fetches a value. If it equals one of `candidates`, that one is returned, so identity tells a change. */
export type Loader<T> = (
  send: ListSender,
  candidates: () => readonly T[],
) => Promise<LoadedList<T> | Failure>;

interface ListLoaderOptions extends ServerListOptions {
  readonly pinFilter: PinFilter | undefined;
}

async function buildList(options: ListLoaderOptions, pages: readonly Buffer[]): Promise<ServerList> {
  const serverList = await ServerList.build(options, pages);
  await options.pinFilter?.prepare(serverList);
  return serverList;
}

export function listLoader(options: ListLoaderOptions, limits: Limits, clock: Clock): Loader<ServerList> {
  const { list, config } = options;
  // Callers with their own credentials list at the same moment, and are mostly given the same.
  const building = new Map<readonly Buffer[], Promise<ServerList>>();
  const build = (pages: readonly Buffer[]): Promise<ServerList> => {
    for (const [others, built] of building) if (areSamePages(pages, others)) return built;
    const built = buildList(options, pages).finally(() => building.delete(pages));
    building.set(pages, built);
    return built;
  };
  const load = async (
    send: ListSender,
    candidates: () => readonly ServerList[],
    mayRestart: boolean,
  ): ReturnType<Loader<ServerList>> => {
    const pages: Buffer[] = [];
    const cursors = new Set<string>();
    const seen = new Set<string | undefined>();
    let [expiresAt, isPrivate, bytes, items, emptyPages] = [Infinity, false, 0, 0, 0];
    for (let cursor: string | undefined; ;) {
      const outcome = await send(list.method, Json.of({ cursor }));
      if (outcome.kind === "error" && errorCode(outcome.error) === METHOD_NOT_FOUND && pages.length === 0) {
        expiresAt = clock.monotonic() + UNSUPPORTED_TTL_MS;
        break;
      }
      if (mayRestart && cursor !== undefined && isRefusal(outcome)) return load(send, candidates, false);
      const page = outcome.kind === "complete" ? outcome.result.get(list.field) : undefined;
      if (outcome.kind !== "complete" || !page?.isArray) return asFailure(outcome, list.method);
      const hints = hintsOf(outcome.result, config);
      expiresAt = Math.min(expiresAt, clock.monotonic() + hints.ttlMs);
      isPrivate ||= hints.isPrivate;

      pages.push(page.toBuffer());
      bytes += pages.at(-1)!.length;
      cursor = outcome.result.get("nextCursor")?.string;
      // The usual case for a list that may not be cached, and one that needs no second look.
      if (cursor === undefined && candidates().some((serverList) => serverList.isMadeOf(pages))) break;
      const pageItems = page.items(limits.maxListItems + 1);
      items += pageItems.length;
      if (items > limits.maxListItems) return tooLong(list.method, "maxListItems", limits);
      if (bytes > limits.maxResponseBytes) return tooLong(list.method, "maxResponseBytes", limits);

      if (cursor === undefined || cursors.has(cursor)) break;
      cursors.add(cursor);
      bytes += cursor.length;
      const known = seen.size;
      for (const item of pageItems) seen.add(item.get(list.identifier)?.string);
      emptyPages = seen.size > known ? 0 : emptyPages + 1;
      if (emptyPages >= MAX_EMPTY_PAGES) break;
    }
    const value = candidates().find((serverList) => serverList.isMadeOf(pages)) ?? (await build(pages));
    return {
      kind: "loaded",
      value,
      expiresAt,
      isPrivate,
      bytes: bytes * MEMORY_FACTOR,
      requests: pages.length,
    };
  };
  return (send, candidates) => load(send, candidates, true);
}

/** Such as of a cursor that has expired. */
function isRefusal(outcome: Outcome): boolean {
  return outcome.kind === "error" || (outcome.kind === "failed" && outcome.code === "rejected");
}

export function listCodec(options: ListLoaderOptions): Codec<ServerList> {
  return { encode: ({ pages }) => pages, decode: (pages) => buildList(options, pages) };
}

export const DESCRIPTION_CODEC: Codec<Json> = {
  encode: (description) => [description.toBuffer()],
  decode: ([page]) => Json.parse(page!, Infinity),
};

function tooLong(method: string, limit: "maxListItems" | "maxResponseBytes", limits: Limits): Failure {
  return failure("too_large", `its answer to ${method} is larger than limits.${limit} (${limits[limit]})`);
}

export function descriptionLoader(config: ServerConfig, clock: Clock): Loader<Json> {
  return async (send, candidates) => {
    const outcome = await send(DISCOVER, Json.EMPTY);
    if (outcome.kind !== "complete") return asFailure(outcome, DISCOVER);
    const { ttlMs, isPrivate } = hintsOf(outcome.result, config);
    const text = outcome.result.toString();
    const value =
      candidates().find((each) => each.toString() === text) ?? Json.parse(Buffer.from(text), Infinity);
    return {
      kind: "loaded",
      value,
      expiresAt: clock.monotonic() + ttlMs,
      isPrivate,
      bytes: text.length,
      requests: 1,
    };
  };
}
