import { randomBytes } from "node:crypto";
import { ByteWriter } from "../json/byte-writer.js";
import { Json } from "../json/json.js";
import { jsonFromWorker } from "../json/off-thread.js";
import { recipientIdOf, type Caller } from "../protocol/caller.js";
import type { Sealer } from "../store/sealer.js";
import { StoreUnavailable, type Store } from "../store/store.js";
import { HOUR_MS } from "../util/clock.js";
import { MAX_INLINE_BYTES } from "../util/worker-pool.js";
import { cut, cutInWorker, surelyFits } from "./cut.js";
import { PAGE_CHARS, unpackPage } from "./pages.js";
import { READ_RESULT, type PagedText } from "./read-result.js";

const KEY_PREFIX = "result:1:";
const KEPT_MS = HOUR_MS;
const BYTES_PER_CALLER = 8 * 1024 * 1024;
const META_RESULT = "mcp-manifold/result";

/** A tool that a result came from. */
export interface ResultSource {
  readonly server: string;
  readonly tool: { readonly name: string; readonly isReadOnly: boolean } | undefined;
}

interface ResultHeader {
  readonly chars: number;
  readonly sources: readonly ResultSource[];
}

/** Cuts long results, and keeps their whole text in the store. */
export class KeptResults {
  /** Each caller's last cut on the worker. One at a time for each, so that callers take turns there. */
  readonly #lastCuts = new Map<string, Promise<unknown>>();

  constructor(
    private readonly store: Store,
    private readonly sealer: Sealer,
  ) {}

  async cut(result: Json, maxChars: number, caller: Caller, sources: readonly ResultSource[]): Promise<Json> {
    if (surelyFits(result, maxChars)) return result;
    const made = await this.#shorten(result, maxChars, caller);
    const shortened = made.get("result");
    if (!shortened) return result;
    const [chars, keptChars] = [made.get("chars")!.number!, made.get("keptChars")!.number!];
    const id = await this.#keep(caller, { chars: keptChars, sources }, made.get("pages")!.items());
    const part = keptChars < chars ? `the first ${keptChars}` : "all";
    const note = id
      ? `This result has ${chars} characters, and was cut at each "…". ${READ_RESULT} with id "${id}" gives ${part} of them, by "offset" or "find".`
      : `This result has ${chars} characters, and was cut at each "…". The rest could not be kept, as the gateway's store is unavailable.`;
    return shortened
      .update("structuredContent", (data) => (data.isObject ? data.with({ [META_RESULT]: note }) : data))
      .with({
        content: [...shortened.get("content")!.items(), { type: "text", text: note }],
        _meta: (shortened.get("_meta") ?? Json.EMPTY).with({ [META_RESULT]: { id, chars } }),
      });
  }

  /** `undefined` alike for one that never was, has expired, or is another's. */
  async find(caller: Caller, id: string): Promise<(ResultHeader & PagedText) | undefined> {
    const header = /^[\da-f]{16}$/.test(id) ? await this.#get<ResultHeader>(caller, id) : undefined;
    if (!header) return undefined;
    const slice = async (start: number, end: number): Promise<string | undefined> => {
      const first = Math.floor(start / PAGE_CHARS);
      let text = "";
      for (let page = first; page * PAGE_CHARS < Math.min(end, header.chars); page++) {
        const packed = await this.#get<string>(caller, `${id}:${page}`);
        if (packed === undefined) return undefined;
        text += await unpackPage(packed);
      }
      return text.slice(start - first * PAGE_CHARS, end - first * PAGE_CHARS);
    };
    return { ...header, slice };
  }

  async #shorten(result: Json, maxChars: number, { id }: Caller): Promise<Json> {
    if (result.byteLength <= MAX_INLINE_BYTES) return Json.of(cut(result, maxChars));
    const run = (): Promise<Json> =>
      jsonFromWorker("results/cut.js", cutInWorker, result.writeTo(new ByteWriter()).toPieces(), {
        maxChars,
      });
    const turn = this.#lastCuts.get(id)?.then(run, run) ?? run();
    this.#lastCuts.set(id, turn);
    return turn.finally(() => this.#lastCuts.get(id) === turn && this.#lastCuts.delete(id));
  }

  /** The call has run, so a store that is down costs only the rest of its result. */
  async #keep(caller: Caller, header: ResultHeader, pages: readonly Json[]): Promise<string | undefined> {
    const id = randomBytes(8).toString("hex");
    const quota = { owner: `results ${caller.id}`, maxBytes: BYTES_PER_CALLER };
    const set = (name: string, value: unknown): Promise<void> => {
      const key = KEY_PREFIX + name;
      return this.store.setWithin(quota, key, this.sealer.seal(key, recipientIdOf(caller), value), KEPT_MS);
    };
    try {
      // First, so that it is the first to make way.
      await set(id, header);
      for (const [index, page] of pages.entries()) await set(`${id}:${index}`, page.string);
      return id;
    } catch (error) {
      if (error instanceof StoreUnavailable) return undefined;
      throw error;
    }
  }

  async #get<T>(caller: Caller, name: string): Promise<T | undefined> {
    const key = KEY_PREFIX + name;
    return this.sealer.open<T>(key, recipientIdOf(caller), (await this.store.get(key)) ?? "");
  }
}
