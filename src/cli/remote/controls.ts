import type { Command } from "commander";
import type { ActionResponse, StatusResponse } from "../../admin/api/contract.js";
import { EXIT_UNHEALTHY, type CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";
import { isWell } from "./status.js";
import { oneLine } from "../table.js";

export function addRestartCommand(program: Command): void {
  remoteCommand(program, "restart")
    .description("give a server new processes and sessions; calls that are running finish on the old ones")
    .argument("<server>", "its name, as `status` shows it")
    .action((name: string, options: RemoteOptions) =>
      withGateway(options, (gateway) => restart(gateway, name)),
    );
}

export function addReloadCommand(program: Command): void {
  remoteCommand(program, "reload").action((options: RemoteOptions) =>
    withGateway(options, async (gateway) => {
      const { notes } = await gateway.post<ActionResponse>("reload");
      return { data: { notes }, lines: [...notes, "The config has been reloaded."] };
    }),
  );
}

async function restart(gateway: GatewayClient, name: string): Promise<CommandResult> {
  const { notes } = await gateway.post<ActionResponse>(`servers/${encodeURIComponent(name)}/restart`);
  const server = (await gateway.get<StatusResponse>("status")).servers.find((each) => each.name === name);
  if (!server) throw new Error(`${name} has been removed from the config`);
  const { state, reason } = server;
  return {
    data: { server: name, state, reason, notes },
    lines: [
      `Restarted ${name}. Its state: ${state}${reason ? ` (${reason})` : ""}`,
      ...(reason ? [] : notes),
    ].map(oneLine),
    exitCode: isWell(server) && notes.length === 0 ? 0 : EXIT_UNHEALTHY,
  };
}
