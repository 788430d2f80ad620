import { posix } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { mutate, mutations, sample } from "../fuzz/mutation.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { Json } from "../../src/json/json.js";
import { callRaw } from "./support.js";

const inputSchema = {
  type: "object",
  properties: {
    sql: { type: "string" },
    path: { type: "string" },
    count: { type: "integer" },
    options: { type: "object", properties: { force: { type: "boolean" } } },
  },
};

/** Each condition, and what it means to a server that coerces whatever it is given. */
const CONDITIONS: Record<string, (args: any) => boolean> = {
  "args.sql.matches('(?i)drop')": ({ sql }) => /drop/i.test(JSON.stringify(sql ?? "")),
  "!args.path.isUnder('/srv/repo')": ({ path }) => !posix.normalize(`${path}/`).startsWith("/srv/repo/"),
  "has(args.count) && args.count > 10": ({ count }) => Number(count) > 10,
  "has(args.options) && has(args.options.force) && args.options.force == true": ({ options }) =>
    ["true", "1"].includes(JSON.stringify(options?.force ?? "").replaceAll('"', "")),
};

const guardLists = fc.array(
  fc.record({
    on: fc.constantFrom(["*"], ["up/run"], ["up/r*"], ["up/echo"]),
    who: fc.constantFrom(["*"], ["key:alice"], ["key:bob"]),
    when: fc.constantFrom(...Object.keys(CONDITIONS)),
    action: fc.constant("deny"),
  }),
  { minLength: 1, maxLength: 3 },
);
const argumentSets = fc.record({
  sql: fc.constantFrom("select", "select", "DROP t", ["drop"]),
  path: fc.constantFrom("/srv/repo/a", "/srv/repo/a", "/srv/repo/../etc", "/srv/repository"),
  count: fc.constantFrom(1, 1, 11, "11"),
  options: fc.record({ force: fc.constantFrom(false, false, true, "true", 1) }),
});
const calls = fc.tuple(argumentSets, fc.option(mutations, { freq: 3 }), fc.constantFrom("alice", "bob"));

/** As by a server that ignores the case of keys, and takes the first or the last of two. */
function readLoosely(json: Json, isFirst: boolean): any {
  if (!json.isObject) return json.decode();
  const entries = json.allEntries().map(([key, value]) => [key.toLowerCase(), readLoosely(value, isFirst)]);
  return Object.fromEntries(isFirst ? entries.reverse() : entries);
}

test("for random guards and oddly spelled arguments, no server gets a call that a guard would deny", async () => {
  const upstream = await startUpstream("modern");
  upstream.addTool("run", () => text("ran"), { inputSchema });
  const base = { mcpServers: { up: upstream.config }, auth: AUTH };
  const gateway = await runGateway(base);
  const lists = sample(guardLists, 20);
  const all = sample(calls, 20 * 40);
  const counts = { sent: 0, refused: 0 };
  for (const guards of lists) {
    gateway.reconfigure({ ...base, guards });
    for (const [args, changes, caller] of all.splice(0, 40)) {
      const host = await connect(gateway.url, "modern", { key: `${caller}-key` });
      const whole = { arguments: args };
      const member =
        (changes ? mutate(whole, changes) : JSON.stringify(whole)).slice(1, -1) || '"arguments":{}';
      upstream.received.length = 0;
      const answer = await callRaw(host, "up__run", member);
      expect(JSON.stringify(answer)).not.toContain('"internal"');
      const mine = guards.filter(
        ({ on, who }) => on[0] !== "up/echo" && ["*", `key:${caller}`].includes(who[0]!),
      );
      const [request] = upstream.requests("tools/call");
      if (mine.length > 0) counts[request ? "sent" : "refused"]++;
      if (!request) continue;
      const broken = [true, false].flatMap((isFirst) => {
        const read = readLoosely(Json.fromBytes(Buffer.from(request.raw)), isFirst).params.arguments ?? {};
        return mine.filter(({ when }) => CONDITIONS[when]!(read));
      });
      expect({ member, broken }).toEqual({ member, broken: [] });
    }
  }
  expect(Math.min(counts.sent, counts.refused)).toBeGreaterThan(50);
}, 60_000);
