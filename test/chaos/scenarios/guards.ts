import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { keyOf, KEYS } from "../../kit/keep-alive-host.js";
import { startRedis } from "../../kit/redis.js";
import type { Stage } from "../../kit/stage.js";
import { Host } from "../host.js";
import { startNginx } from "../nginx.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, readRuns, UpstreamProcess } from "../upstream.js";

const REPLICAS = ["replica-1", "replica-2", "replica-3"];
const ROUNDS = 3;
const SETTLE_MS = 500;
const PAUSE_MS = 10;
const MAX_TRIES = 5;
const APPROVER = "caller-49";
const GUARDS = [
  { on: ["*"], when: "args.query.startsWith('deny')", action: "deny" },
  { on: ["*"], action: "redact", patterns: ["secret-\\d+"] },
  { on: ["*"], when: "args.query.matches('^(yes|no)')", action: "approve", by: [`key:${APPROVER}`] },
];

export async function guards(stage: Stage): Promise<Figure[]> {
  const upstream = await UpstreamProcess.launch(stage, "modern");
  const redis = await startRedis({ config: { appendonly: "no" } });
  stage.defer(() => redis.close());
  const config = {
    auth: { keys: KEYS },
    mcpServers: entriesOf([upstream]),
    store: redis.url,
    secret: randomUUID(),
    guards: GUARDS,
  };
  const gateways = await Promise.all(REPLICAS.map((name) => stage.startGateway(name, config)));
  const port = await startNginx(
    stage,
    gateways.map((gateway) => gateway.port),
  );
  const hosts = await Host.crowd(port, 8);
  const counts = { deny: 0, secret: 0, yes: 0, no: 0 };
  const problems: string[] = [];
  let isDone = false;

  async function call(host: Host, query: string): Promise<string> {
    const params = { name: "modern__echo", arguments: { query, workMs: 20 } };
    const answer = host.send(host.prepare("tools/call", params)).then((reply) => reply.answer());
    return answer.then(JSON.stringify, (error: Error) => error.message);
  }

  /** Makes the same call twice at once, and again for as long as it is told to. */
  async function callTwice(host: Host, query: string): Promise<string> {
    let answers = "";
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      answers += (await Promise.all([call(host, query), call(host, query)])).join();
      if (answers.includes(query) || answers.includes("denied it")) break;
    }
    return answers;
  }

  async function work(host: Host): Promise<void> {
    while (!isDone && !stage.isClosed) {
      for (const kind of ["deny", "secret", "yes", "no"] as const) {
        const query = `${kind}-${++counts[kind]}`;
        const answer = await (kind === "yes" || kind === "no" ? callTwice : call)(host, query);
        const expected = { deny: "a guard refused", secret: "[redacted]", yes: query, no: "denied it" }[kind];
        if (!answer.includes(expected) || /secret-\d/.test(answer)) problems.push(`${query}: ${answer}`);
        await delay(PAUSE_MS);
      }
    }
  }

  async function disturb(): Promise<void> {
    for (let round = 1; round <= stage.scaled(ROUNDS, 1); round++) {
      for (const gateway of gateways) {
        await delay(SETTLE_MS);
        // The guards move, and the server is replaced.
        const moved = [...GUARDS.slice(round % 3), ...GUARDS.slice(0, round % 3)];
        const mcpServers = { modern: upstream.entry(round) };
        await gateway.reload({ ...config, mcpServers, guards: moved }, "signal");
        await delay(SETTLE_MS);
        await gateway.child.stop("SIGTERM");
        await gateway.start();
      }
    }
  }

  const working = Promise.all([disturb().finally(() => (isDone = true)), ...hosts.map(work)]);
  await approveDuring(port, working);
  const runs = readRuns(stage);
  const ran = new Set<string>();
  return [
    some("Calls to deny", counts.deny),
    some("Results to redact", counts.secret),
    some("Calls to approve, each made twice at once", counts.yes),
    some("Calls for the approver to deny", counts.no),
    none("Answered wrongly", problems),
    none(
      "Run, though denied",
      runs.filter((query) => /^(deny|no)/.test(query)),
    ),
    none(
      "Run twice",
      runs.filter((query) => ran.size === ran.add(query).size),
    ),
  ];
}

/** Allows the first request for each call that starts with "yes", and denies all others. */
async function approveDuring(port: number, work: Promise<unknown>): Promise<void> {
  async function api<T>(path: string, body?: string): Promise<T> {
    const response = await fetch(`http://127.0.0.1:${port}/admin/api/approvals${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${keyOf(APPROVER)}`, "content-type": "application/json" },
      body,
    });
    return (await response.json()) as T;
  }
  const firstIds = new Map<string, string>();
  async function answer(id: string): Promise<void> {
    const { arguments: args } = await api<{ arguments?: string }>(`/${id}`);
    if (args === undefined) return;
    if (!firstIds.has(args)) firstIds.set(args, id);
    await api(`/${id}/${args.includes("yes") && firstIds.get(args) === id ? "allow" : "deny"}`, "{}");
  }
  const isOver = work.then(() => true);
  while (!(await Promise.race([isOver, delay(PAUSE_MS, false)]))) {
    const { approvals } = await api<{ approvals: { id: string; mayAllow: boolean }[] }>("");
    await Promise.all(approvals.filter(({ mayAllow }) => mayAllow).map(({ id }) => answer(id)));
  }
}
