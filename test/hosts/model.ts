import type { ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { serveHttp } from "../kit/net.js";

export const TOOL = "get_passphrase";
const PASSPHRASE = /passphrase-[\da-f-]{36}/;

/** A tool as a model's API names it. Only OpenAI's has namespaces. */
interface ToolName {
  readonly name: string;
  readonly namespace?: string;
}

type Reply = { readonly call: ToolName } | { readonly say: string };
type StreamEvent = { readonly type?: string; readonly [member: string]: unknown };

function findTool(tools: any[] = [], namespace?: string): ToolName | undefined {
  return tools
    .map((tool) =>
      tool.name?.endsWith(TOOL)
        ? { name: tool.name, ...(namespace && { namespace }) }
        : findTool(tool.tools ?? tool.functionDeclarations, tool.name),
    )
    .find(Boolean);
}

/** Calls the tool once, and repeats the passphrase in its result. */
function replyTo(body: string): Reply {
  const passphrase = PASSPHRASE.exec(body)?.[0];
  if (passphrase) return { say: passphrase };
  if (/"(tool_result|function_call_output|functionResponse)"/.test(body)) return { say: "The call failed." };
  const call = findTool(JSON.parse(body).tools);
  return call ? { call } : { say: "The host offered no such tool." };
}

function anthropic(reply: Reply): StreamEvent[] {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const [block, delta, reason] =
    "call" in reply
      ? [
          { type: "tool_use", id: "toolu_1", name: reply.call.name, input: {} },
          { type: "input_json_delta", partial_json: "{}" },
          "tool_use",
        ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: reply.say }, "end_turn"];
  const message = {
    id: `msg_${crypto.randomUUID()}`,
    type: "message",
    role: "assistant",
    model: "mock",
    content: [],
    usage,
  };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: reason }, usage },
    { type: "message_stop" },
  ];
}

function openAi(reply: Reply): StreamEvent[] {
  const item =
    "call" in reply
      ? { type: "function_call", call_id: "call_1", arguments: "{}", ...reply.call }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: reply.say }] };
  return [
    { type: "response.created", response: { id: "resp_1" } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "resp_1" } },
  ];
}

function google(reply: Reply): StreamEvent[] {
  const part = "call" in reply ? { functionCall: { name: reply.call.name, args: {} } } : { text: reply.say };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

const APIS = { "/messages": anthropic, "/responses": openAi, ":streamGenerateContent": google };

function stream(response: ServerResponse, events: StreamEvent[]): void {
  const lines = events.map(
    (each) => `${each.type ? `event: ${each.type}\n` : ""}data: ${JSON.stringify(each)}\n\n`,
  );
  response.writeHead(200, { "content-type": "text/event-stream" }).end(lines.join(""));
}

/** A scripted model behind the streaming APIs of Anthropic, OpenAI and Google. Gives its origin. */
export function startModel(beforeCall: () => Promise<void> | undefined): Promise<string> {
  return serveHttp((request, response) => {
    const path = request.url!.split("?")[0]!;
    const api = Object.entries(APIS).find(([ending]) => path.endsWith(ending))?.[1];
    if (!api) return void response.writeHead(404).end();
    void text(request).then(async (body) => {
      const reply = replyTo(body);
      if ("call" in reply) await beforeCall();
      stream(response, api(reply));
    });
  });
}
