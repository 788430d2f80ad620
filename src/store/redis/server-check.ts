import { ErrorReply } from "redis";
import { FORMAT_VERSION, requireKnownFormat, StoreUnusable } from "../store.js";
import {
  isOutOfMemory,
  PING,
  PREFIX,
  PROBE,
  problemIn,
  type Command,
  type RedisConnection,
} from "./connection.js";

const FORMAT_KEY = `${PREFIX}format`;
const [TEXT, HASH, SET] = [`${PREFIX}probe:text`, `${PREFIX}probe:hash`, `${PREFIX}probe:set`];

/** Every command that the store sends on keys, from a script or not. Together they leave nothing behind. */
const REQUIRED_COMMANDS: readonly Command[] = [
  ["EVAL", "return 1", "1", TEXT],
  ["SET", TEXT, "0", "PX", "1000"],
  ["INCR", TEXT],
  ["PEXPIRE", TEXT, "1000"],
  ["PTTL", TEXT],
  ["GET", TEXT],
  ["MGET", TEXT],
  ["SCAN", "0", "MATCH", TEXT, "COUNT", "1"],
  ["HSET", HASH, "field", "0"],
  ["HINCRBY", HASH, "field", "1"],
  ["HGET", HASH, "field"],
  ["HLEN", HASH],
  ["HDEL", HASH, "field"],
  ["ZADD", SET, "0", "member"],
  ["ZRANGE", SET, "0", "0"],
  ["ZREM", SET, "member"],
  ["DEL", TEXT, HASH, SET],
];

/** Replies of a server that is starting, busy, full or failing over, which time or its operator will mend. */
const TEMPORARY =
  /^(LOADING|BUSY|OOM|MISCONF|READONLY|MASTERDOWN|NOREPLICAS|TRYAGAIN|ERR max number of clients)/;
const ABOUT_PASSWORD = /^(NOAUTH|WRONGPASS)|\bAUTH\b|password/;

/** A refusal on connecting that waiting will not mend, as the error that says so. */
export function asUnusable(error: Error, location: string): StoreUnusable | undefined {
  const { cause } = error;
  if (!(cause instanceof ErrorReply) || TEMPORARY.test(cause.message)) return undefined;
  const fix = ABOUT_PASSWORD.test(cause.message)
    ? 'write its password in "store", as in redis://:PASSWORD@host, or redis://USER:PASSWORD@host'
    : 'check "store", and give its user the commands, keys and channels that docs/replicas.md lists';
  return new StoreUnusable(location, `refused the gateway: ${problemIn(cause)}`, fix);
}

/** Rejects with `StoreUnusable` if the server cannot keep the store's promises. */
export async function requireUsable(
  { commands, subscriber }: Record<"commands" | "subscriber", RedisConnection>,
  location: string,
  channel: string,
): Promise<void> {
  // An ACL may deny INFO. That is logged, and the server is then taken on trust.
  const info = await commands.send<string>(["INFO"]).catch(() => "");
  const field = (name: string): string | undefined => new RegExp(`^${name}:(.*)`, "m").exec(info)?.[1];
  const mode = field("(?:redis|server)_mode") ?? "standalone";
  // A node of a cluster has only some of the keys, and counts only its own subscribers.
  if (mode !== "standalone")
    throw new StoreUnusable(
      location,
      `runs in ${mode} mode`,
      "use the address of a primary that is not in a cluster",
    );
  const policy = field("maxmemory_policy") ?? "noeviction";
  // Keys that expire are no safer to lose than the others: leases and sign-outs are among them.
  if (policy !== "noeviction" && field("maxmemory") !== "0") {
    const problem = `would drop data when it is full, as its maxmemory-policy is ${policy}`;
    throw new StoreUnusable(location, problem, "set maxmemory-policy to noeviction");
  }
  await commands.send(PROBE);
  requireKnownFormat(location, await formatOf(commands));
  const required = [...REQUIRED_COMMANDS, ["PUBSUB", "NUMSUB", channel], ["PUBLISH", channel, ""]];
  await Promise.all([
    ...required.map((command) => commands.send(command).catch(unlessFull)),
    subscriber.send(PING),
    subscriber.subscribe(channel, () => {}),
  ]);
}

/** A full server can still be read and emptied. It says so only of a command that it knows and allows. */
function unlessFull(error: Error): void {
  if (!isOutOfMemory(error.cause as Error | undefined)) throw error;
}

async function formatOf(commands: RedisConnection): Promise<string> {
  // A server that is full refuses even a SET that would change nothing.
  const found = await commands.send<string | null>(["GET", FORMAT_KEY]);
  if (found !== null) return found;
  await commands.send(["SET", FORMAT_KEY, FORMAT_VERSION, "NX"]);
  return commands.send<string>(["GET", FORMAT_KEY]);
}
