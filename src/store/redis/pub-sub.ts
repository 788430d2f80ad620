import { randomUUID } from "node:crypto";
import { joined, lengthOf, slice, type Pieces } from "../../json/pieces.js";
import type { ChannelListener } from "../listeners.js";
import { StoreUnavailable } from "../store.js";
import type { RedisConnection } from "./connection.js";

const MAX_INLINE_BYTES = 16 * 1024;
const CHUNK_BYTES = 512 * 1024;
const CHUNK_TTL_MS = 60_000;
const MAX_BACKLOG = 10_000;
const INLINE = 0;
const CHUNKED = 1;

/**
 * PUBLISH's own count includes whoever watches a pattern, and leaves out subscribers on the server's replicas,
 * such as a primary that was just demoted. So they are counted first, and with none nothing is published.
 */
const COUNT_READERS = `local readers = redis.call('PUBSUB', 'NUMSUB', ARGV[1])[2]`;
const PUBLISH = `${COUNT_READERS}
  if readers > 0 then redis.call('PUBLISH', ARGV[1], ARGV[2]) end
  return readers`;
/** One step, so that a sender which is cut off leaves no key without an expiry. */
const STORE_CHUNK = `
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  redis.call('PEXPIRE', KEYS[1], ${CHUNK_TTL_MS})`;
/** A full server lets a script finish if its first write needs no memory, and the chunks may be what filled it. */
const EVEN_IF_FULL = `redis.call('PEXPIRE', KEYS[1], ${CHUNK_TTL_MS})`;
const ANNOUNCE = `${EVEN_IF_FULL}
  ${COUNT_READERS}
  if readers == 0 or redis.call('HLEN', KEYS[1]) ~= tonumber(ARGV[3]) then
    redis.call('DEL', KEYS[1])
    return 0
  end
  redis.call('HSET', KEYS[1], 'readers', readers)
  redis.call('PUBLISH', ARGV[1], ARGV[2])
  return readers`;
const MARK_READ = `${EVEN_IF_FULL}
  if redis.call('HINCRBY', KEYS[1], 'readers', -1) <= 0 then redis.call('DEL', KEYS[1]) end`;

/**
 * Messages of any size, in order. Redis drops a subscriber that is 32 MB behind, so a large message waits
 * in a key, in chunks that each subscriber fetches at its own pace. Only its name is published.
 */
export class PubSub {
  readonly #commands: RedisConnection;
  readonly #chunksPrefix: string;
  #delivered: Promise<unknown> = Promise.resolve();
  #backlog = 0;

  constructor(commands: RedisConnection, chunksPrefix: string) {
    this.#commands = commands;
    this.#chunksPrefix = chunksPrefix;
  }

  /** Sends every command before it waits for any, so that a later message cannot overtake. */
  async publish(channel: string, message: Pieces): Promise<number> {
    const length = lengthOf(message);
    if (length <= MAX_INLINE_BYTES) {
      return this.#commands.send([
        "EVAL",
        PUBLISH,
        "0",
        channel,
        Buffer.concat([Buffer.of(INLINE), ...message]),
      ]);
    }
    const id = randomUUID();
    const key = this.#chunksPrefix + id;
    const chunks = Math.ceil(length / CHUNK_BYTES);
    const stored = Array.from({ length: chunks }, (_, index) => {
      const chunk = joined(slice(message, index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES));
      return this.#commands.send(["EVAL", STORE_CHUNK, "1", key, `${index}`, chunk]);
    });
    const notice = Buffer.concat([Buffer.of(CHUNKED), Buffer.from(`${id} ${chunks}`)]);
    const announced = this.#commands.send<number>(["EVAL", ANNOUNCE, "1", key, channel, notice, `${chunks}`]);
    await Promise.all([...stored, announced]);
    return announced;
  }

  /** A message that cannot be delivered ends the connection, which is how subscribers learn of a gap. */
  receive(published: Buffer, deliver: ChannelListener): void {
    const content = published.subarray(1);
    const isInline = published[0] === INLINE;
    if (isInline && this.#backlog === 0) return void deliver([content]);
    if (this.#backlog >= MAX_BACKLOG) return this.#commands.end(new Error("messages came too fast"));
    this.#backlog++;
    this.#delivered = this.#delivered
      .then(async () => deliver(isInline ? [content] : await this.#collect(content.toString())))
      .catch((error: Error) => this.#commands.end(error))
      .finally(() => this.#backlog--);
  }

  async #collect(notice: string): Promise<Pieces> {
    const [id, count] = notice.split(" ");
    const key = `${this.#chunksPrefix}${id}`;
    const fetched = Array.from({ length: Number(count) }, (_, index) =>
      this.#commands.sendForBytes(["HGET", key, `${index}`]),
    );
    const [chunks] = await Promise.all([
      Promise.all(fetched),
      this.#commands.send(["EVAL", MARK_READ, "1", key]),
    ]);
    if (!chunks.every((chunk) => chunk !== null)) throw new StoreUnavailable("a message expired unread");
    return chunks;
  }
}
