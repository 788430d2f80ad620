import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import { connect, type Era, type RawHost } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const GROUPS = { alice: ["eng", "leads"], bob: ["leads"], carol: ["security"], dave: ["eng"], root: [] };
export const AUTH = {
  keys: Object.entries(GROUPS).map(([name, groups]) => ({ name, key: `${name}-key`, groups })),
  admins: ["key:root"],
};
export const APPROVE = { on: ["prod/deploy"], action: "approve", by: ["group:leads"] };
export const CONFIRM = { on: ["prod/deploy"], action: "confirm" };
export const FORMS = { elicitation: {} };
export const YES = { action: "accept", content: { confirm: true } };
export const WAIT_MS = 20_000;

export async function startProd(era: Era = "modern") {
  const upstream = await startUpstream(era);
  upstream.addTool("deploy", () => text("deployed"));
  return Object.assign(upstream, { runs: () => upstream.requests("tools/call") });
}

/** The API, as the holder of a key or token. */
export function personAt(origin: string, key: string) {
  async function send(path: string, body?: object): Promise<any> {
    const response = await fetch(`${origin}/admin/api/approvals${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return { status: response.status, ...((await response.json()) as object) };
  }
  const list = async (): Promise<any[]> => (await send("")).approvals;
  return {
    list,
    details: (id: string) => send(`/${id}`),
    allow: (id: string) => send(`/${id}/allow`, {}),
    deny: (id: string, reason?: string) => send(`/${id}/deny`, { reason }),
    /** The id of the first call that they may allow, once there is one. */
    next(): Promise<string> {
      return until(async () => (await list()).find((each) => each.mayAllow).id);
    },
  };
}

export const failureOf = (result: any) => result._meta?.["mcp-manifold/failure"];
export const textOf = (result: any): string => result.content[0].text;
export const idIn = (result: any): string => new URL(failureOf(result).link).searchParams.get("id")!;

/** Moves the clock until the work is over, so that a call's wait for an approver runs out. */
export async function outwait<T>(clock: FakeClock, work: Promise<T>): Promise<T> {
  let isOver = false;
  void work.finally(() => (isOver = true)).catch(() => {});
  while (!isOver) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    if (clock.hasTimerOf(WAIT_MS)) await clock.advance(WAIT_MS);
  }
  return work;
}

export async function startGuarded(
  guards: object[],
  settings: object = {},
  options: GatewayOptions = {},
  era?: Era,
) {
  const upstream = await startProd(era);
  const clock = new FakeClock();
  const config = { mcpServers: { prod: upstream.config }, auth: AUTH, guards, ...settings };
  const gateway = await runGateway(config, { clock, ...options });
  const host = (name = "alice", era: Era = "modern", capabilities = {}, path = "") =>
    connect(gateway.url + path, era, { key: `${name}-key`, capabilities });
  return {
    ...gateway,
    upstream,
    clock,
    config,
    host,
    as: (name: string) => personAt(gateway.origin, `${name}-key`),
    /** A call that nobody answers in time. */
    deploy: (from: RawHost, args: object = {}) => outwait(clock, from.call("prod__deploy", args)),
  };
}

/** Makes a call, and gives every question the answer that `answer` gives for it. */
export async function answering(
  host: RawHost,
  params: object,
  answer: (question: any) => unknown,
): Promise<any> {
  const onMessage = async ({ id, method, params: question }: any) =>
    method === "elicitation/create" && host.post({ jsonrpc: "2.0", id, result: await answer(question) });
  for (let round = {}; ;) {
    const { result, error } = await host.request("tools/call", { ...params, ...round }, { onMessage });
    if (result?.resultType !== "input_required") return result ?? error;
    const inputResponses: Record<string, unknown> = {};
    for (const [key, request] of Object.entries<any>(result.inputRequests))
      inputResponses[key] = await answer(request.params);
    round = { inputResponses, requestState: result.requestState };
  }
}
