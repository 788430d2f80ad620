import type { Era } from "../test/kit/messages.js";
import type { Size } from "./data/catalog.js";
import { denseJson, prose } from "./data/large-values.js";
import type { Payload } from "./data/payload.js";
import type { PeerName } from "./servers/peers/peers.js";

/** What the hosts ask and how the upstreams answer. */
export interface Workload extends Size {
  readonly method:
    "tools/call" | "tools/list" | "resources/read" | "prompts/get" | "completion/complete" | "initialize";
  readonly host: Era;
  readonly upstream: Era;
  readonly transport: "http" | "stdio";
  readonly reply: "json" | "event-stream";
  /** Requests in flight at once. */
  readonly connections: number;
  readonly apiKey?: string;
  readonly argument?: Payload;
  /** A string is returned as text content, anything else as `structuredContent`. */
  readonly result?: Payload;
  /** The upstreams are REST APIs, reached through their OpenAPI descriptions. */
  readonly openapi?: boolean;
  /** Entries to add to the gateway's servers. They must have no tools at the start. */
  readonly moreServers?: object;
  /** The host talks to `serve --stdio`. */
  readonly hostOnStdio?: boolean;
  /** What modern upstreams say of lists and reads. Absent: public, for an hour. */
  readonly cache?: "private" | "ttl-0";
  /** Each call asks the host one question. */
  readonly asks?: boolean;
  /** Modern upstreams announce changes to their tools. */
  readonly announces?: boolean;
  /** Requests go round this many callers, each with a JWT. */
  readonly callers?: number;
  /** They sign in at the gateway, and send its own tokens in place of those. */
  readonly oauthServer?: boolean;
  /** They sign in and still send their JWTs, so that only the token differs. */
  readonly keepsJwts?: boolean;
  /** 100 access rules, which leave the caller every tool, or all but those that delete. */
  readonly rules?: "all" | "no-deleting";
  readonly rateLimit?: boolean;
  /** Entries of the config's `guards`. */
  readonly guards?: readonly object[];
  /** Adds a search view of everything, at `/mcp/lean`. */
  readonly searchView?: boolean;
  /** That view has `run_script`. */
  readonly scripts?: boolean;
  readonly results?: { readonly maxChars: number };
  /** With "handover", another replica holds the upstream sessions, and the CPU time of both is counted. */
  readonly redis?: "alone" | "handover";
}

export interface Scenario {
  readonly name: string;
  readonly workload: Workload;
  /** What the bare relay does for comparison. */
  readonly baseline: Workload;
  /** The most CPU time that the gateway should take, as a multiple of the relay's. */
  readonly target: number | undefined;
  /** Other work for a second gateway, and the most that this row should cost as a multiple of that. */
  readonly versus?: { readonly name: string; readonly workload: Workload; readonly target: number };
  /** The lean relay is measured too. */
  readonly hasFloor?: boolean;
  readonly peers?: readonly PeerName[];
  /** The least throughput that the gateway should have, as a multiple of the best peer's. */
  readonly lead?: number;
}

type Changes = Partial<Workload>;
type Extras = Pick<Scenario, "versus" | "hasFloor" | "peers" | "lead">;

export const SMALL_CALL: Workload = {
  method: "tools/call",
  host: "modern",
  upstream: "modern",
  transport: "http",
  reply: "json",
  connections: 32,
};

/** A guard that reads the arguments of every call, and lets each by. */
export const CONDITION = { on: ["*"], when: "args.limit > 100", action: "deny" };

const API_KEY = "bench-0123456789abcdef0123456789abcdef";
/** The era that every peer speaks. */
const LEGACY: Changes = { host: "legacy", upstream: "legacy" };
const STDIO: Changes = { ...LEGACY, transport: "stdio", servers: 1 };
const STREAM: Changes = { reply: "event-stream" };
const RULED: Changes = { callers: 1, rules: "all", rateLimit: true };
const SIGNED_IN: Changes = { callers: 100, oauthServer: true };
const LIST: Changes = { method: "tools/list" };
const AGGREGATORS = ["sdk-aggregator", "fastmcp"] as const;
const BRIDGES = ["mcp-proxy", "supergateway"] as const;

/** Each row: a name, the target, how it differs from a small call, and what else it is compared with. */
export function allScenarios(): Scenario[] {
  const [text, longText] = [prose(), prose(10)];
  const textResult = { result: text, connections: 8 };
  const denseResult = { result: denseJson(), connections: 8 };
  const argument = { argument: text, connections: 8 };
  return [
    row("small-modern-modern", 1.2, {}, { hasFloor: true }),
    row("small-modern-legacy", 1.2, { upstream: "legacy" }),
    row("small-legacy-modern", 1.2, { host: "legacy" }),
    row("small-legacy-legacy", 1.2, LEGACY, { peers: ["nginx", ...AGGREGATORS] }),
    row("small-stream", 1.2, STREAM, { hasFloor: true }),
    row("small-key", 1.5, { apiKey: API_KEY }),
    row("small-rules", 1.5, RULED),
    row("small-guarded", 1.5, { ...RULED, guards: [CONDITION] }),
    row("small-own-token", 1.8, SIGNED_IN, versus("JWT", 1, { ...SIGNED_IN, keepsJwts: true })),
    row("small-stdio", undefined, STDIO, { peers: BRIDGES, lead: 6 }),
    row(
      "small-openapi",
      undefined,
      { host: "legacy", openapi: true },
      {
        ...versus("MCP call", 1.5, { host: "legacy" }),
        peers: ["fastmcp"],
        lead: 10,
      },
    ),
    row("small-serve-stdio", undefined, { hostOnStdio: true }),

    row("1mb-text-json", 3, { ...LEGACY, ...textResult }, { peers: ["nginx", ...AGGREGATORS] }),
    row("1mb-text-stream", 3, { ...textResult, ...STREAM }),
    row("1mb-dense-json", 3, denseResult),
    row("1mb-dense-stream", 3, { ...denseResult, ...STREAM }),
    row("1mb-stdio", undefined, { ...STDIO, ...textResult }, { peers: BRIDGES }),
    row("1mb-argument", 5, argument),
    row("10mb-text-json", 3, { result: longText, connections: 2 }, versus("1 MB", 11, textResult)),
    row(
      "10mb-dense-stream",
      4,
      { result: denseJson(10), connections: 2, ...STREAM },
      versus("1 MB", 11, { ...denseResult, ...STREAM }),
    ),
    row("10mb-argument", 5, { argument: longText, connections: 2 }, versus("1 MB", 11, argument)),

    row("read-cached", undefined, { method: "resources/read" }),
    row("read-uncached", undefined, { method: "resources/read", cache: "ttl-0" }),
    row("prompt", undefined, { method: "prompts/get" }),
    row("completion", undefined, { method: "completion/complete" }),
    row("question-modern-modern", undefined, { asks: true }),
    row("question-modern-legacy", undefined, { asks: true, upstream: "legacy" }),
    row("initialize", undefined, { ...LEGACY, method: "initialize" }),

    row("list-1000-cached", 3, LIST),
    row("list-1000-legacy", 3, { ...LIST, ...LEGACY }, { peers: AGGREGATORS }),
    row("list-1000-stdio", 3, { ...LIST, ...STDIO, tools: 1000, connections: 8 }, { peers: BRIDGES }),
    row("list-1000-private", 3, { ...LIST, cache: "private", callers: 10 }),
    row(
      "list-1000-filtered",
      3,
      { ...LIST, callers: 1, rules: "no-deleting" },
      versus("unfiltered", 1, { ...LIST, callers: 1 }),
    ),
    // Each request is a new caller's first, so nothing is cached for it.
    row("list-1000-cold", undefined, { ...LIST, cache: "private", callers: 10_000, connections: 4 }),
    row("list-1000-ttl-0", undefined, { ...LIST, cache: "ttl-0", connections: 1 }),
    row(
      "list-10000-cached",
      undefined,
      { ...LIST, tools: 1000, connections: 8 },
      versus("1,000 tools", 10, LIST),
    ),

    row("redis-stateless", undefined, { redis: "alone" }),
    row("redis-rate-limited", undefined, { redis: "alone", apiKey: API_KEY, rateLimit: true }),
    row("redis-handover", undefined, { redis: "handover", apiKey: API_KEY, upstream: "legacy" }),
  ];
}

function versus(name: string, target: number, changes: Changes): Extras {
  return { versus: { name, target, workload: { ...SMALL_CALL, ...changes } } };
}

function row(name: string, target: number | undefined, changes: Changes, extras?: Extras): Scenario {
  const workload = { ...SMALL_CALL, ...changes };
  const { method, host, reply, connections, argument, result, asks } = workload;
  // The relay cannot merge lists, cross eras, check callers or speak stdio, so it gets the nearest call that it can carry.
  const carried = method === "tools/list" ? {} : { method, reply, connections, argument, result, asks };
  return { name, workload, baseline: { ...SMALL_CALL, host, upstream: host, ...carried }, target, ...extras };
}
