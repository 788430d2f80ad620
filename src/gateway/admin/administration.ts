import { ApiError } from "../../admin/api/errors.js";
import type { Administration } from "../../admin/api/routes.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import { TOOLS } from "../../protocol/mcp.js";
import { newTraceId } from "../../telemetry/trace-context.js";
import type { Runtime } from "../runtime.js";
import { approve, changesPage, withdraw } from "./approvals.js";
import type { Controls } from "./controls.js";
import { Inventory } from "./inventory.js";
import { listOwn } from "./own-lists.js";
import { serverNamed } from "./server-named.js";
import { tryTool } from "./try-tool.js";
import { choicesIn } from "./view-as.js";

/** What is behind `/admin/api`. */
export function administrationOf(runtime: Runtime, controls: Controls): Administration {
  const { baseUrl, clock, secrets } = runtime.services;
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
      traceId: newTraceId(),
    });
  return {
    status: async () => ({
      ...(await controls.reports.status()),
      unmatchedDenials: inventory.unmatchedDenials(),
    }),
    traffic: () => controls.reports.traffic(),
    config() {
      const { config } = runtime.generation;
      const pinned = config.servers.filter(({ pin }) => pin).map(({ name }) => name);
      return { url: `${baseUrl()}/mcp`, hasAuth: config.auth !== undefined, ...choicesIn(config), pinned };
    },
    serverLog: (name) => controls.reports.log(serverNamed(runtime, name).config.name),
    calls: controls.searchCalls,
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
