import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { GatewayProcess } from "../../test/kit/gateway-process.js";
import type { Era } from "../../test/kit/messages.js";
import { connect, type RawHost } from "../../test/kit/raw-host.js";
import { startRedis } from "../../test/kit/redis.js";
import { Upstream } from "../../test/kit/upstream.js";
import type { Finding } from "../results.js";
import type { Stage } from "../stage.js";
import { probe, PROBE_FLAGS } from "./probe.js";

const MIB = 1024 * 1024;
/** Just under the most that the main thread scans, and under each default limit. */
const RESULT_SIZES = [4, 64];
const REQUEST_SIZES = [4, 32];
const KEY = "bench-0123456789abcdef0123456789abcdef";
const TOKEN = "tok-9fQ2xLm7Tz4Rb8WcKp3V";
const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const CACHEABLE = '"ttlMs":600000,"cacheScope":"public"';

/** Each is given a function that repeats an item until the message is full. */
type Shape = (fill: (item: string) => string) => string;

const RESULTS: Readonly<Record<string, Shape>> = {
  "tiny values": (fill) => `{"content":[],"structuredContent":{"a":[${fill('0,[],"",{"":1},null,')}0]}}`,
  "tiny strings and a credential": (fill) =>
    `{"content":[],"structuredContent":{"a":[${fill('"a",')}"${TOKEN}"]}}`,
  escapes: (fill) => `{"content":[{"type":"text","text":"${fill("\\n")}"}]}`,
  "tiny blocks": (fill) => `{"content":[${fill('{"type":"text","text":""},')}{"type":"text","text":""}]}`,
  links: (fill) =>
    `{"content":[${fill('{"type":"resource_link","uri":"a:b","name":""},')}{"type":"text","text":""}]}`,
};
const ARGUMENTS: Readonly<Record<string, Shape>> = {
  "tiny values": (fill) => `{"a":[${fill('0,[],"",{"":1},null,')}0]}`,
  "tiny members": (fill) => `{${fill('"a":0,')}"b":0}`,
};

/** Past a fixed bound, which must be found as cheaply. */
const REFUSED: Readonly<Record<string, Shape>> = {
  "one block of tiny members": (fill) => `{"content":[{${fill('"a":0,')}"type":"text","text":""}]}`,
  "one long key": (fill) => `{"content":[],"${fill("a")}":0}`,
  "one long type": (fill) => `{"content":[{"type":"${fill("a")}"}]}`,
  "one long link": (fill) => `{"content":[{"type":"resource_link","name":"","uri":"data:,${fill("a")}"}]}`,
};
const CONTENTS: Readonly<Record<string, Shape>> = {
  escapes: (fill) => `{"contents":[{"uri":"a:b","text":"${fill("\\n")}"}],${CACHEABLE}}`,
  "contorted URIs": (fill) =>
    `{"contents":[${fill(`{"uri":"file://A@B//${"a".repeat(8000)}/../%2561?b+c#d","text":"${"x".repeat(60_000)}"},`)}{"uri":"a:b"}],${CACHEABLE}}`,
  "tiny parts": (fill) => `{"contents":[${fill('{"uri":"a:b","text":""},')}{"uri":"a:b"}],${CACHEABLE}}`,
};

/** How long one message of the slowest shapes keeps the event loop, and so every other caller, waiting. */
export async function stalls(stage: Stage): Promise<Finding[]> {
  const { scratch, options } = stage.context;
  const folder = mkdtempSync(join(scratch, "stalls-"));
  const findings: Finding[] = [];

  async function startUpstream(era: Era): Promise<Upstream> {
    const upstream = await new Upstream(era, "http", { isUnderLoad: true }).start();
    stage.defer(() => upstream.stop());
    return upstream;
  }

  async function start(name: string, { url }: Upstream, rest: object = {}): Promise<GatewayProcess> {
    const up = { url, headers: { authorization: `Bearer ${TOKEN}` }, isolation: "shared" };
    const gateway = await new GatewayProcess(
      { auth: { keys: [{ name: "bench", key: KEY }] }, mcpServers: { up }, ...rest },
      { folder, name, node: options.node, nodeFlags: PROBE_FLAGS },
    ).start();
    stage.defer(() => gateway.child.stop());
    return gateway;
  }

  const hostOf = ({ url }: GatewayProcess): Promise<RawHost> =>
    connect(url, "modern", { key: KEY, capabilities: TASKS });

  /** Sends a request to the first gateway, and watches them all. */
  async function measure(
    what: string,
    gateways: readonly GatewayProcess[],
    {
      method = "tools/call",
      params = { name: "up__echo" } as object,
      args = "{}",
      replyBytes = 0,
      isRefused = false,
    },
  ): Promise<void> {
    const host = await hostOf(gateways[0]!);
    const message = host.message(method, method === "tools/call" ? { ...params, arguments: "ARGS" } : params);
    const body = JSON.stringify(message).replace('"ARGS"', args);
    const longest = async (): Promise<number> =>
      Math.max(...(await Promise.all(gateways.map(({ child }) => probe(child)))));
    await longest();
    const headers = definedIn(host.headers(message));
    const response = await fetch(gateways[0]!.url, { method: "POST", headers, body });
    const reply = Buffer.from(await response.arrayBuffer());
    const hasFailed = reply.includes('"isError"') || reply.includes('"error"');
    if (reply.length < replyBytes - TOKEN.length || hasFailed !== isRefused)
      throw new Error(`${what}: ${reply.toString("utf8", 0, 300)}`);
    findings.push({ what, value: await longest(), unit: "ms", atMost: 50 });
  }

  function measureResult(
    what: string,
    gateways: GatewayProcess[],
    upstream: Upstream,
    result: string,
  ): Promise<void> {
    upstream.handlers.echo = () => result;
    return measure(what, gateways, { replyBytes: result.length });
  }

  const upstream = await startUpstream("modern");
  upstream.capabilities.extensions = TASKS.extensions;
  // With a rule on part of the server, each part of a read is looked at.
  const gateway = await start("alone", upstream, {
    access: [{ who: ["*"], allow: ["*"], deny: ["up/x:*"] }],
  });
  const host = await hostOf(gateway);
  await host.call("up__echo");
  for (const [name, shape] of Object.entries(RESULTS)) {
    for (const size of RESULT_SIZES)
      await measureResult(`a ${size} MiB result of ${name}`, [gateway], upstream, shape(filler(size)));
  }
  for (const [name, shape] of Object.entries(REFUSED)) {
    upstream.handlers.echo = () => shape(filler(64));
    await measure(`a 64 MiB result of ${name}`, [gateway], { isRefused: true });
  }
  upstream.handlers.echo = () => '{"content":[]}';
  for (const [name, shape] of Object.entries(ARGUMENTS)) {
    for (const size of REQUEST_SIZES)
      await measure(`${size} MiB of arguments, ${name}`, [gateway], { args: shape(filler(size)) });
  }
  for (const [index, [name, shape]] of Object.entries(CONTENTS).entries()) {
    const result = shape(filler(64));
    const read = { method: "resources/read", params: { uri: `up+a:${index}` } };
    upstream.handlers["resources/read"] = () => result;
    await measure(`a 64 MiB read of ${name}`, [gateway], read);
    await measure(`a 64 MiB read of ${name}, from the cache`, [gateway], read);
  }

  upstream.handlers.echo = () => ({ resultType: "task", taskId: "t", status: "working" });
  const { taskId } = await host.call("up__echo");
  const state = `{"taskId":"t","status":"completed","result":${RESULTS.links!(filler(64))}}`;
  upstream.handlers["tasks/get"] = () => state;
  const poll = { method: "tasks/get", params: { taskId }, replyBytes: state.length };
  await measure("a task's 64 MiB result of links", [gateway], poll);

  const dense = RESULTS["tiny values"]!(filler(64));
  const guarded = await start("guarded", upstream, {
    guards: [{ on: ["*"], action: "redact", find: ["cards"] }],
  });
  await (await hostOf(guarded)).call("up__echo");
  const withCard = dense.replace("0,", '"4111111111111111",');
  await measureResult("a 64 MiB result that a guard redacts", [guarded], upstream, withCard);

  const legacy = await startUpstream("legacy");
  const redis = await startRedis({ config: { appendonly: "no" } });
  stage.defer(() => redis.close());
  const shared = { store: redis.url, secret: KEY };
  const owner = await start("owner", legacy, shared);
  await (await hostOf(owner)).call("up__echo");
  const replicas = [await start("other", legacy, shared), owner];
  await (await hostOf(replicas[0]!)).call("up__echo");
  await measureResult("a 64 MiB result from another replica", replicas, legacy, dense);
  legacy.handlers.echo = () => '{"content":[]}';
  const args = ARGUMENTS["tiny values"]!(filler(32));
  await measure("32 MiB of arguments to another replica", replicas, { args });
  return findings;
}

function filler(mebibytes: number): (item: string) => string {
  return (item) => item.repeat(Math.floor((mebibytes * MIB - 1024) / item.length));
}

function definedIn(headers: Record<string, string | undefined>): [string, string][] {
  return Object.entries(headers).filter((entry): entry is [string, string] => entry[1] !== undefined);
}
