import type { Command } from "commander";
import type { StatusResponse } from "../../admin/api/contract.js";
import { failuresIn } from "../../telemetry/traffic-history.js";
import type { ServerState, ServerStatus } from "../../telemetry/status.js";
import { counted, EXIT_UNHEALTHY, type CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";
import { table } from "../table.js";

const WELL: readonly ServerState[] = ["up", "idle", "per_caller"];

export function addStatusCommand(program: Command): void {
  remoteCommand(program, "status")
    .description(`show each server's state; the exit code is ${EXIT_UNHEALTHY} unless all is well`)
    .action((options: RemoteOptions) => withGateway(options, showStatus));
}

export function isWell({ state }: ServerStatus): boolean {
  return WELL.includes(state);
}

async function showStatus(gateway: GatewayClient): Promise<CommandResult> {
  // A gateway of release 0.1.0 speaks only for itself.
  const given = await gateway.get<Omit<StatusResponse, "replicas">>("status");
  const status = { replicas: { answered: 1, missing: [] }, ...given };
  const problems = problemsIn(status);
  const hasFiles = status.servers.some(({ file }) => file);
  const ifFiles = (cell: string): string[] => (hasFiles ? [cell] : []);
  const rows = status.servers.map(({ name, file, state, era, items, calls, reason }) => [
    name,
    ...ifFiles(file ?? "-"),
    state,
    era ?? "-",
    items.tools,
    calls.total,
    failuresIn(calls),
    reason ?? "",
  ]);
  return {
    data: { ...status, problems },
    lines: [
      `Manifold ${status.version} at ${gateway.base}, since ${new Date(status.startedAt).toISOString()}`,
      ...(status.replicas.answered > 1 ? [`The figures are of ${status.replicas.answered} replicas.`] : []),
      "",
      ...table([["SERVER", ...ifFiles("FILE"), "STATE", "ERA", "TOOLS", "CALLS", "FAILED", ""], ...rows]),
      "",
      ...(problems.length > 0 ? problems : ["All is well."]),
    ],
    exitCode: problems.length > 0 ? EXIT_UNHEALTHY : 0,
  };
}

function problemsIn({
  servers,
  store,
  reloads,
  isDraining,
  unmatchedDenials,
  replicas,
}: StatusResponse): string[] {
  const starting = servers.filter(({ state }) => state === "starting").length;
  const unwell = servers.filter((server) => !isWell(server)).length - starting;
  return [
    starting > 0 &&
      `Still starting: ${starting} of ${counted(servers.length, "server")}. Ask again in a moment.`,
    unwell > 0 &&
      `Not up: ${unwell} of ${counted(servers.length, "server")}. \`mcp-manifold doctor\` says what to do.`,
    ...unmatchedDenials,
    replicas.missing.length > 0 &&
      `The figures are incomplete. No answer from ${replicas.missing.join("; ")}.`,
    !store.isAvailable && "The store is unavailable.",
    isDraining && "The gateway is shutting down.",
    reloads.error !== undefined && `The config file is not what is being served:\n${reloads.error}`,
  ].filter((problem) => problem !== false);
}
