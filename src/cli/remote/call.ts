import type { Command } from "commander";
import { nearestNames } from "../../admin/api/nearest.js";
import { headerParamsOf } from "../../catalog/header-params.js";
import { suggestKey } from "../../config/reader/suggest.js";
import { Json } from "../../json/json.js";
import { TOOLS } from "../../protocol/mcp.js";
import { addParamHeaders, encodeHeaderValue } from "../../protocol/mcp-headers.js";
import { attempt } from "../../util/attempt.js";
import { EXIT_UNHEALTHY, type CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";
import { ask, listAll, RpcError } from "./mcp.js";

export function addCallCommand(program: Command): void {
  remoteCommand(program, "call")
    .description(`call a tool as a host would; the exit code is ${EXIT_UNHEALTHY} if its result is an error`)
    .argument("<name>", "the tool, as `list` shows it")
    .argument(
      "[arguments...]",
      "one JSON object, or key=value pairs; a value is JSON unless the tool takes text there",
    )
    .action((name: string, words: string[], options: RemoteOptions) =>
      withGateway(options, (gateway) => call(gateway, name, words)),
    );
}

async function call(gateway: GatewayClient, name: string, words: readonly string[]): Promise<CommandResult> {
  const { items } = await listAll(gateway, TOOLS);
  const names = items.map((item) => item.get("name")?.string ?? "");
  const schema = items[names.indexOf(name)]?.get("inputSchema");
  const params = { name, arguments: readArguments(words, schema) };
  const headers = { "mcp-name": encodeHeaderValue(name) };
  const mirrored = schema && headerParamsOf(schema);
  if (Array.isArray(mirrored)) addParamHeaders(headers, mirrored, Json.of(params));
  // A name that is not listed is sent all the same, since its server may be down and have more to say.
  const result = await ask(gateway, "tools/call", params, headers).catch((error: unknown) => {
    if (schema || !(error instanceof RpcError)) throw error;
    const likely = nearestNames(name, names);
    const fix =
      likely.length > 0
        ? `did you mean ${likely.join(" or ")}?`
        : "`mcp-manifold list` shows the tools that you may use";
    throw new Error(`${error.message}\n  fix: ${fix}`);
  });
  if ((result.get("resultType")?.string ?? "complete") !== "complete")
    throw new Error("the tool wants more input\n  fix: call it from a host that can answer questions");
  const content = result.get("content")?.items() ?? [];
  return {
    data: { result },
    lines: content.length > 0 ? content.map(textOf) : [result.get("structuredContent")?.toString() ?? ""],
    exitCode: result.get("isError")?.boolean ? EXIT_UNHEALTHY : 0,
  };
}

function readArguments(words: readonly string[], schema: Json | undefined): Json {
  if (words.length === 1 && words[0]!.trimStart().startsWith("{")) {
    const whole = parsed(words[0]!);
    if (whole) return whole;
    throw new Error(`the arguments are not valid JSON\n  fix: quote them whole, as in '{"path": "a.txt"}'`);
  }
  const members = words.map((word) => {
    const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    if (key === undefined)
      throw new Error(
        `${JSON.stringify(word)} is not key=value\n  fix: give key=value pairs, or one JSON object`,
      );
    const isText = takesText(parameterOf(schema, key));
    return [key, (isText ? undefined : parsed(value)) ?? value] as const;
  });
  return Json.of(Object.fromEntries(members));
}

/** Most tools ignore a key that they do not know, so "dry_run" for "dryRun" would run for real. */
function parameterOf(schema: Json | undefined, key: string): Json | undefined {
  const parameters = new Map(schema?.get("properties")?.allEntries());
  const likely = parameters.has(key) ? undefined : suggestKey(key, [...parameters.keys()]);
  if (likely === undefined) return parameters.get(key);
  throw new Error(
    `the tool names no argument ${JSON.stringify(key)}\n` +
      `  fix: did you mean ${JSON.stringify(likely)}? One JSON object is sent unchecked.`,
  );
}

function takesText(schema: Json | undefined): boolean {
  const type = schema?.get("type");
  const choices = (schema?.get("anyOf") ?? schema?.get("oneOf"))?.items() ?? [];
  return (
    [type, ...(type?.items() ?? [])].some((each) => each?.string === "string") || choices.some(takesText)
  );
}

function parsed(text: string): Json | undefined {
  return attempt(() => Json.parse(Buffer.from(text), Infinity));
}

function textOf(block: Json): string {
  const inner = block.get("resource") ?? block;
  const text = inner.get("text")?.string;
  if (text !== undefined) return text.replaceAll("\r\n", "\n");
  const what = inner.get("uri") ?? inner.get("mimeType");
  return `[${block.get("type")?.string}: ${what?.string ?? "see --json"}]`;
}
