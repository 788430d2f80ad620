import { echo, question, VERSIONS } from "../../test/kit/messages.js";
import { PROMPT, RESOURCE_TEMPLATE, TOOLS, type Tool } from "../data/catalog.js";
import { isPayload, PLACEHOLDER } from "../data/payload.js";
import type { Message } from "../protocol.js";
import type { Workload } from "../scenarios.js";

export type Behaviour = Pick<
  Workload,
  "upstream" | "argument" | "result" | "cache" | "asks" | "announces"
> & {
  readonly method?: Workload["method"];
  /** Absent: the usual 100. */
  readonly toolList?: readonly Tool[];
};

const FEATURES: Partial<Record<Workload["method"], object>> = {
  "resources/read": { resources: {} },
  "prompts/get": { prompts: {} },
  "completion/complete": { prompts: {}, completions: {} },
};

/** An upstream's response to a request, on any transport. */
export function answer(server: string, behaviour: Behaviour, request: Message): object {
  const { id } = request;
  const result = resultOf(server, behaviour, request);
  if (!result) return { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } };
  return {
    jsonrpc: "2.0",
    id,
    result: behaviour.upstream === "modern" ? { resultType: "complete", ...result } : result,
  };
}

function resultOf(server: string, behaviour: Behaviour, { method, params }: Message): object | undefined {
  if (method === "tools/call") return callTool(server, behaviour, params);
  const isModern = behaviour.upstream === "modern";
  const hints = isModern && {
    ttlMs: behaviour.cache === "ttl-0" ? 0 : 3_600_000,
    cacheScope: behaviour.cache === "private" ? "private" : "public",
  };
  const capabilities = {
    tools: { listChanged: behaviour.announces },
    ...FEATURES[behaviour.method ?? "tools/call"],
  };
  const serverInfo = { name: server, version: "1.0.0" };
  switch (method) {
    case "server/discover": {
      const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
      return hints ? { supportedVersions: [VERSIONS.modern], capabilities, _meta, ...hints } : undefined;
    }
    case "initialize":
      return isModern ? undefined : { protocolVersion: VERSIONS.legacy, capabilities, serverInfo };
    case "ping":
      return isModern ? undefined : {};
    case "tools/list":
      return { tools: behaviour.toolList ?? TOOLS, ...hints };
    case "prompts/list":
      return { prompts: [PROMPT], ...hints };
    case "resources/list":
      return { resources: [], ...hints };
    case "resources/templates/list":
      return { resourceTemplates: [RESOURCE_TEMPLATE], ...hints };
    case "resources/read":
      return { contents: [{ uri: params?.uri, text: echo(server, "read", params?.uri) }], ...hints };
    case "prompts/get": {
      const text = echo(server, params?.name, params?.arguments?.query);
      return { messages: [{ role: "user", content: { type: "text", text } }] };
    }
    case "completion/complete":
      return { completion: { values: [echo(server, params?.ref?.name, params?.argument?.value)] } };
    default:
      return undefined;
  }
}

function callTool(
  server: string,
  { argument, result, asks, upstream }: Behaviour,
  params: Message["params"],
): object {
  if (asks && upstream === "modern" && params?.inputResponses?.confirm?.action !== "accept") {
    return {
      resultType: "input_required",
      inputRequests: { confirm: question(params?.arguments?.query) },
      requestState: "asked",
    };
  }
  if (argument && !isPayload(params?.arguments?.body, argument)) {
    return { isError: true, content: [{ type: "text", text: "The large argument arrived changed." }] };
  }
  const content = [{ type: "text", text: echo(server, params?.name, params?.arguments?.query) }];
  if (!result) return { content };
  return typeof result.value === "string"
    ? { content: [...content, { type: "text", text: PLACEHOLDER }] }
    : { content, structuredContent: PLACEHOLDER };
}
