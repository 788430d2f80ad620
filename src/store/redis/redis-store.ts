import type { Pieces } from "../../json/pieces.js";
import type { Log } from "../../telemetry/log.js";
import type { ChannelListener } from "../listeners.js";
import { entryBytes, StoreUnusable, type Quota, type Store, type StoreEntry } from "../store.js";
import { PREFIX, type Command } from "./connection.js";
import { ReconnectingClient } from "./reconnecting-client.js";

const ENTRY = `${PREFIX}entry:`;
const COUNTER = `${PREFIX}count:`;
/** Marks an entry as a lease. */
const LEASED = `${PREFIX}leased:`;
const QUOTA_ORDER = `${PREFIX}quota-order:`;
const QUOTA_SIZES = `${PREFIX}quota-sizes:`;

/** Some hosted servers lack GETDEL. */
const TAKE = `
  local value = redis.call('GET', KEYS[1])
  if value then redis.call('DEL', KEYS[1]) end
  return value`;
/** An owner's keys are in a set sorted by expiry. Their sizes are in a hash, with the total under 'total'. */
const SET_WITHIN = `
  local key, order, sizes = KEYS[1], KEYS[2], KEYS[3]
  local ttl, bytes = tonumber(ARGV[2]), tonumber(ARGV[4])
  local function forget(entry)
    redis.call('ZREM', order, entry)
    local size = redis.call('HGET', sizes, entry) or 0
    redis.call('HDEL', sizes, entry)
    return redis.call('HINCRBY', sizes, 'total', 0 - size)
  end
  redis.call('SET', key, ARGV[1], 'PX', ARGV[2])
  local total = forget(key)
  while total + bytes > tonumber(ARGV[5]) do
    local first = redis.call('ZRANGE', order, 0, 0)[1]
    if not first then break end
    redis.call('DEL', first)
    total = forget(first)
  end
  redis.call('ZADD', order, ARGV[3], key)
  redis.call('HSET', sizes, key, bytes, 'total', total + bytes)
  for _, index in ipairs({ order, sizes }) do
    if redis.call('PTTL', index) < ttl then redis.call('PEXPIRE', index, ARGV[2]) end
  end`;
const LEASE = `
  local owner = redis.call('GET', KEYS[1]) or ARGV[1]
  if owner == ARGV[1] then
    redis.call('SET', KEYS[1], owner, 'PX', ARGV[2])
    redis.call('SET', KEYS[2], '', 'PX', ARGV[2])
  end
  return owner`;
const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1], KEYS[2]) end`;
const REPLACE = `
  if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL')
  return 1`;
/** Takes entries' keys, each followed by its mark of a lease. */
const READ_ENTRIES = `
  local found = {}
  for at = 1, #KEYS, 2 do
    local key = KEYS[at]
    local value = redis.call('EXISTS', KEYS[at + 1]) == 0 and redis.call('GET', key)
    if value then found[#found + 1] = { key, value, redis.call('PTTL', key) } end
  end
  return found`;
const COUNT = `
  local uses = redis.call('INCR', KEYS[1])
  if uses == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
  if uses <= tonumber(ARGV[1]) then return 0 end
  return math.max(1, redis.call('PTTL', KEYS[1]))`;

/** The store that replicas share, on Redis 6.2 or later, or Valkey. */
export class RedisStore implements Store {
  readonly isShared = true;
  readonly #client: ReconnectingClient;

  /** Opens even if Redis is down, but not if it is there and cannot be used. */
  static async open(url: string, log: Log): Promise<RedisStore> {
    const client = new ReconnectingClient(url, log);
    const problem = await client.connect();
    if (!(problem instanceof StoreUnusable)) return new RedisStore(client);
    await client.close();
    throw problem;
  }

  private constructor(client: ReconnectingClient) {
    this.#client = client;
  }

  get isWritable(): boolean {
    return this.#client.isWritable;
  }

  async get(key: string): Promise<string | undefined> {
    return (await this.#send<string | null>(["GET", ENTRY + key])) ?? undefined;
  }

  async set(key: string, value: string, ttlMs?: number): Promise<void> {
    await this.#send(["SET", ENTRY + key, value, ...(ttlMs === undefined ? [] : ["PX", wholeMs(ttlMs)])]);
  }

  async setWithin({ owner, maxBytes }: Quota, key: string, value: string, ttlMs: number): Promise<void> {
    const keys = [ENTRY + key, QUOTA_ORDER + owner, QUOTA_SIZES + owner];
    const numbers = [Date.now() + ttlMs, entryBytes(key, value), maxBytes].map(String);
    await this.#send(["EVAL", SET_WITHIN, "3", ...keys, value, wholeMs(ttlMs), ...numbers]);
  }

  async delete(key: string): Promise<void> {
    await this.#send(["DEL", ENTRY + key]);
  }

  async take(key: string): Promise<string | undefined> {
    return (await this.#send<string | null>(["EVAL", TAKE, "1", ENTRY + key])) ?? undefined;
  }

  async entries(prefix: string): Promise<[string, string][]> {
    const found = new Map<string, string>();
    for await (const keys of this.#scan(ENTRY + prefix)) {
      const values = await this.#send<(string | null)[]>(["MGET", ...keys]);
      for (const [index, key] of keys.entries()) {
        const value = values[index];
        if (typeof value === "string") found.set(key.slice(ENTRY.length), value);
      }
    }
    return [...found];
  }

  async create(key: string, value: string, ttlMs: number): Promise<boolean> {
    return (await this.#send(["SET", ENTRY + key, value, "NX", "PX", wholeMs(ttlMs)])) !== null;
  }

  async replace(key: string, expected: string, value: string): Promise<boolean> {
    return (await this.#send(["EVAL", REPLACE, "1", ENTRY + key, expected, value])) === 1;
  }

  /** A page at a time, since Redis answers nobody else while a script runs. */
  async snapshot(except: readonly string[]): Promise<StoreEntry[]> {
    const found = new Map<string, StoreEntry>();
    for await (const page of this.#scan(ENTRY)) {
      const keys = page
        .map((key) => key.slice(ENTRY.length))
        .filter((name) => !except.some((prefix) => name.startsWith(prefix)))
        .flatMap((name) => [ENTRY + name, LEASED + name]);
      const rows = await this.#send<[string, string, number][]>([
        "EVAL",
        READ_ENTRIES,
        `${keys.length}`,
        ...keys,
      ]);
      for (const [key, value, ttlMs] of rows)
        found.set(key, {
          key: key.slice(ENTRY.length),
          value,
          ...(ttlMs >= 0 && { expiresAt: Date.now() + ttlMs }),
        });
    }
    for await (const orders of this.#scan(QUOTA_ORDER)) {
      for (const order of orders) {
        for (const key of await this.#send<string[]>(["ZRANGE", order, "0", "-1"])) {
          const entry = found.get(key);
          if (entry?.expiresAt) found.set(key, { ...entry, owner: order.slice(QUOTA_ORDER.length) });
        }
      }
    }
    return [...found.values()];
  }

  lease(key: string, holder: string, ttlMs: number): Promise<string> {
    return this.#send(["EVAL", LEASE, "2", ENTRY + key, LEASED + key, holder, wholeMs(ttlMs)]);
  }

  async release(key: string, holder: string): Promise<void> {
    await this.#send(["EVAL", RELEASE, "2", ENTRY + key, LEASED + key, holder]);
  }

  count(key: string, limit: number, windowMs: number): Promise<number> {
    return this.#send(["EVAL", COUNT, "1", COUNTER + key, `${limit}`, wholeMs(windowMs)]);
  }

  async publish(channel: string, message: Pieces): Promise<number> {
    return this.#client.publish(channel, message);
  }

  subscribe(channel: string, listener: ChannelListener): Promise<void> {
    return this.#client.subscribe(channel, listener);
  }

  onAvailability(listener: (isAvailable: boolean) => void): void {
    this.#client.onAvailability(listener);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  /** Pages of the keys that start with `prefix`. A key may come twice. */
  async *#scan(prefix: string): AsyncGenerator<string[]> {
    const match = ["MATCH", `${prefix.replaceAll(/[\\*?[\]]/g, "\\$&")}*`, "COUNT", "1000"];
    let cursor = "0";
    do {
      const [next, keys] = await this.#send<[string, string[]]>(["SCAN", cursor, ...match]);
      if (keys.length > 0) yield keys;
      cursor = next;
    } while (cursor !== "0");
  }

  async #send<T>(command: Command): Promise<T> {
    return this.#client.commands.send<T>(command);
  }
}

/** Redis refuses a fraction, and zero. */
function wholeMs(ms: number): string {
  return `${Math.max(1, Math.ceil(ms))}`;
}
