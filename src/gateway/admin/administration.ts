import { randomBytes } from "node:crypto";
import type { RecentCall } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/errors.js";
import type { CallsQuery } from "../../admin/api/requests.js";
import type { Administration } from "../../admin/api/routes.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import { TOOLS } from "../../protocol/mcp.js";
import { isFailure } from "../../telemetry/call-stats.js";
import { STEP_MS } from "../../telemetry/traffic-history.js";
import type { Runtime } from "../runtime.js";
import { statusOf } from "../status.js";
import { approve, changesPage, withdraw } from "./approvals.js";
import type { Controls } from "./controls.js";
import { Inventory } from "./inventory.js";
import { listOwn } from "./own-lists.js";
import { serverNamed } from "./server-named.js";
import { tryTool } from "./try-tool.js";
import { choicesIn } from "./view-as.js";

/** What is behind `/admin/api`. */
export function administrationOf(runtime: Runtime, controls: Controls): Administration {
  const { baseUrl, clock, gatewayStats, secrets, serverLogs } = runtime.services;
  const { redact } = secrets;
  const inventory = new Inventory(runtime);
  /** Before the action, which may be a reload that turns the trail off. */
  const audit = ({ id, user }: Caller, action: string, server?: string, name?: string): void =>
    runtime.generation.audit?.record({
      time: clock.now(),
      caller: id,
      user: user?.name,
      method: `admin/${action}`,
      server,
      name,
      decision: "allowed",
      outcome: "requested",
      durationMs: 0,
      traceId: randomBytes(16).toString("hex"),
    });
  return {
    status: () => ({ ...statusOf(runtime), unmatchedDenials: inventory.unmatchedDenials() }),
    traffic() {
      const samples = [...runtime.generation.servers].map(
        ([name, { stats }]) => [name, stats.samples.upTo(clock.monotonic())] as const,
      );
      return { stepMs: STEP_MS, endsAt: clock.now(), servers: Object.fromEntries(samples) };
    },
    config() {
      const { config } = runtime.generation;
      const pinned = config.servers.filter(({ pin }) => pin).map(({ name }) => name);
      return { url: `${baseUrl()}/mcp`, hasAuth: config.auth !== undefined, ...choicesIn(config), pinned };
    },
    serverLog: (name) => ({ lines: serverLogs.linesOf(serverNamed(runtime, name).config.name) }),
    calls: (query) => ({
      calls: gatewayStats.recentCalls
        .newestFirst()
        .filter((call) => matches(call, query))
        .slice(0, query.limit)
        .map(({ host, method, name, ...rest }) => ({
          ...rest,
          host: host && redact(host),
          method: redact(method),
          name: name && redact(name),
        })),
    }),
    catalog: (query, admin) => inventory.page(query, admin),
    definition: (query, admin) => inventory.definition(query, admin),
    call: (request, admin, cancellation) =>
      tryTool(runtime, request, admin, cancellation, () => inventory.toolNames(admin)),
    async act(action, name, admin) {
      audit(admin, action, name);
      const server = serverNamed(runtime, name);
      const notes = await controls.act(action, server, displayName(admin));
      const problem =
        action === "reset" ? undefined : await listOwn(runtime, server.serverCatalog, TOOLS, admin);
      if (problem && problem.code !== "needs_account") notes.push(`It cannot be listed: ${problem.reason}`);
      return { notes: notes.map(redact) };
    },
    homes: () => controls.homes.list(),
    async removeHome(removal, admin) {
      audit(admin, "remove-home", removal.server, removal.caller);
      if (await controls.homes.remove(removal, displayName(admin))) return { notes: [] };
      if (!runtime.services.bus.hasOthers) throw new ApiError(404, "There is no such home");
      return { notes: ["This replica had no such home. The others have removed theirs, if they had one."] };
    },
    async reload(admin) {
      audit(admin, "reload");
      const result = await controls.reload(displayName(admin));
      if (!result.ok) throw new ApiError(422, result.error);
      return { notes: result.notes };
    },
    changes: (query) => changesPage(runtime, query),
    withdraw(approval, admin) {
      for (const { server, tool } of approval.changes) audit(admin, "withdraw", server, tool);
      return withdraw(runtime, approval, displayName(admin));
    },
    approve(approval, admin) {
      for (const { server, tool } of approval.changes) audit(admin, "approve", server, tool);
      return approve(runtime, approval, displayName(admin));
    },
  };
}

function matches(call: RecentCall, { server, caller, name, outcome }: CallsQuery): boolean {
  const holds = (text: string | undefined, part: string | undefined): boolean =>
    part === undefined || (text ?? "").toLowerCase().includes(part.toLowerCase());
  return (
    (server === undefined || call.server === server) &&
    (outcome === undefined || (outcome === "failed" ? isFailure(call.outcome) : call.outcome === outcome)) &&
    holds(call.caller, caller) &&
    holds(call.name, name)
  );
}
