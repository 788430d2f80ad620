import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { GatewayProcess } from "../../test/kit/gateway-process.js";
import { connect } from "../../test/kit/raw-host.js";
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

/** How long one message of the slowest shapes keeps the event loop, and so every other caller, waiting. */
export async function stalls(stage: Stage): Promise<Finding[]> {
  const { scratch, options } = stage.context;
  const upstream = await new Upstream("modern", "http", { isUnderLoad: true }).start();
  stage.defer(() => upstream.stop());
  const up = { url: upstream.url, headers: { authorization: `Bearer ${TOKEN}` } };
  const gateway = await new GatewayProcess(
    { auth: { keys: [{ name: "bench", key: KEY }] }, mcpServers: { up } },
    { folder: mkdtempSync(join(scratch, "stalls-")), node: options.node, nodeFlags: PROBE_FLAGS },
  ).start();
  stage.defer(() => gateway.child.stop());
  const host = await connect(gateway.url, "modern", { key: KEY });
  const findings: Finding[] = [];

  async function measure(what: string, args: string, result: string): Promise<void> {
    upstream.handlers.echo = () => result;
    const message = host.message("tools/call", { name: "up__echo", arguments: "ARGS" });
    const body = JSON.stringify(message).replace('"ARGS"', args);
    await probe(gateway.child);
    const response = await fetch(gateway.url, {
      method: "POST",
      headers: definedIn(host.headers(message)),
      body,
    });
    const reply = Buffer.from(await response.arrayBuffer());
    if (
      reply.length < result.length - TOKEN.length ||
      reply.includes('"isError"') ||
      reply.includes('"error"')
    )
      throw new Error(`${what}: ${reply.toString("utf8", 0, 300)}`);
    findings.push({ what, value: await probe(gateway.child), unit: "ms", atMost: 50 });
  }

  await host.call("up__echo");
  for (const [name, shape] of Object.entries(RESULTS)) {
    for (const size of RESULT_SIZES)
      await measure(`a ${size} MiB result of ${name}`, "{}", shape(filler(size)));
  }
  for (const [name, shape] of Object.entries(ARGUMENTS)) {
    for (const size of REQUEST_SIZES)
      await measure(`${size} MiB of arguments, ${name}`, shape(filler(size)), '{"content":[]}');
  }
  return findings;
}

function filler(mebibytes: number): (item: string) => string {
  return (item) => item.repeat(Math.floor((mebibytes * MIB - 1024) / item.length));
}

function definedIn(headers: Record<string, string | undefined>): [string, string][] {
  return Object.entries(headers).filter((entry): entry is [string, string] => entry[1] !== undefined);
}
