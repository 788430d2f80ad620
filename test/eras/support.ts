import { AUTH, runGateway } from "../kit/gateway.js";
import { FakeClock } from "../kit/fake-clock.js";
import { connect, ERAS, type Era, type Exchange, type RawHost } from "../kit/raw-host.js";
import { text, type Context, type Handler } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS, type Transport } from "../kit/upstream.js";

export const PAIRINGS = ERAS.flatMap((host) => UPSTREAMS.map((upstream) => ({ host, ...upstream })));
export const LEGACY_PAIRINGS = PAIRINGS.filter(({ era }) => era === "legacy");
export const CAPABLE = { elicitation: { form: {}, url: {} }, sampling: { tools: {} }, roots: {} };

export interface Question {
  method: string;
  params: any;
}

export function form(message = "Name?"): Question {
  const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
  return { method: "elicitation/create", params: { mode: "form", message, requestedSchema } };
}

export const VISIT: Question = {
  method: "elicitation/create",
  params: { mode: "url", message: "Sign in", url: "https://example.com/sign-in" },
};
export const SAMPLE: Question = {
  method: "sampling/createMessage",
  params: {
    messages: [{ role: "user", content: { type: "text", text: "Weather?" } }],
    maxTokens: 10,
    tools: [{ name: "weather", inputSchema: { type: "object" } }],
  },
};
export const ROOTS: Question = { method: "roots/list", params: {} };

/** What the user says. It depends on the question, so that a mix-up shows. */
export function answerTo({ method, params }: { method: string; params?: any }): any {
  if (method === "roots/list") return { roots: [{ uri: "file:///project" }] };
  if (method === "elicitation/create")
    return params.mode === "url"
      ? { action: "accept" }
      : { action: "accept", content: { name: params.message } };
  const content = params.tools
    ? [{ type: "tool_use", id: "1", name: params.tools[0].name, input: {} }]
    : { type: "text", text: "Sunny" };
  return { role: "assistant", model: "test", content };
}

/** A result of the request's own method, with `value` in it as JSON. */
function resultWith({ message, params }: Context, value: unknown): object {
  const [content] = text(value).content;
  if (message.method === "tools/call") return { content: [content] };
  if (message.method === "prompts/get") return { messages: [{ role: "user", content }] };
  return { contents: [{ uri: params.uri, text: content!.text }], ttlMs: 0, cacheScope: "private" };
}

export function valueIn({ content, messages, contents }: any): any {
  return JSON.parse((content?.[0] ?? messages?.[0].content ?? contents[0]).text);
}

/** Asks each round's questions together, in its era's way, and returns all the answers. */
export function asking(...rounds: Question[][]): Handler {
  return async (context) => {
    const { server, params } = context;
    if (server.era === "legacy") {
      const answers = [];
      for (const round of rounds) {
        const responses = round.map(({ method, params: given }) =>
          context.ask(method, given.url ? { ...given, elicitationId: "visit-1" } : given),
        );
        answers.push((await Promise.all(responses)).map(({ result, error }) => result ?? { error }));
      }
      return resultWith(context, answers);
    }
    const answers = params.requestState
      ? [...JSON.parse(params.requestState), Object.values(params.inputResponses)]
      : [];
    const round = rounds[answers.length];
    if (!round) return resultWith(context, answers);
    const inputRequests = Object.fromEntries(round.map((question, index) => [`q${index}`, question]));
    return { resultType: "input_required", inputRequests, requestState: JSON.stringify(answers) };
  };
}

export const isQuestion = (message: any) => message.method !== undefined && message.id !== undefined;

export function reply(host: RawHost, question: any, answer: object = { result: answerTo(question) }) {
  return host.post({ jsonrpc: "2.0", id: question.id, ...answer }).ended;
}

export function retryOf(params: object, { inputRequests = {}, requestState }: any): object {
  const answers = Object.entries<Question>(inputRequests).map(([key, each]) => [key, answerTo(each)]);
  return { ...params, requestState, inputResponses: Object.fromEntries(answers) };
}

/** Makes a request and answers every question, in the host's era's way. */
export async function converse(host: RawHost, method: string, params: object) {
  const asked: Question[] = [];
  const onMessage = (message: any) => {
    if (!isQuestion(message)) return;
    asked.push(message);
    void reply(host, message);
  };
  let response = await host.request(method, params, { onMessage });
  while (response.result?.resultType === "input_required") {
    asked.push(...Object.values<Question>(response.result.inputRequests));
    response = await host.request(method, retryOf(params, response.result));
  }
  return { ...response, asked };
}

export function questionOn(stream: Exchange): Promise<any> {
  return until(() => stream.messages.find(isQuestion) ?? Promise.reject(new Error("No question yet")));
}

export async function lastOf(stream: Exchange): Promise<any> {
  return (await stream.ended).messages.at(-1);
}

interface Scene {
  era: Era;
  transport?: Transport;
  tools?: Record<string, Handler>;
  definitions?: Record<string, object>;
  server?: object;
  config?: object;
}

/** A gateway on a fake clock, with one upstream named `up`. */
export async function stage({ era, transport, tools = {}, definitions = {}, server, config }: Scene) {
  const upstream = await startUpstream(era, transport);
  upstream.prompts = [{ name: "ask" }];
  for (const [name, handler] of Object.entries(tools)) upstream.addTool(name, handler, definitions[name]);
  const clock = new FakeClock();
  const mcpServers = { up: { ...upstream.config, era, ...server } };
  const settings = { mcpServers, auth: AUTH, ...config };
  const gateway = await runGateway(settings, { clock });
  const join = (hostEra: Era, capabilities: object = CAPABLE, name = "alice", path = "") =>
    connect(gateway.url + path, hostEra, { capabilities, key: `${name}-key` });
  return { upstream, clock, gateway, join };
}

export const ASK = { name: "up__ask", arguments: {} };
