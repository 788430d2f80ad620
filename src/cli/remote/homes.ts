import type { Command } from "commander";
import type { ActionResponse, HomesResponse } from "../../admin/api/contract.js";
import { confirmed } from "../confirm.js";
import { counted, type CommandResult } from "../output.js";
import { table } from "../table.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";

interface HomesOptions extends RemoteOptions {
  readonly server?: string;
  readonly remove?: boolean;
  readonly yes?: boolean;
}

export function addHomesCommand(program: Command): void {
  remoteCommand(program, "homes")
    .argument("[caller]", "only this caller's, such as key:alice")
    .option("--server <name>", "only those for this server")
    .option("--remove", "end the caller's processes, and delete these homes")
    .option("-y, --yes", "do not ask")
    .action((caller: string | undefined, options: HomesOptions) =>
      withGateway(options, (gateway) => (options.remove ? remove : show)(gateway, caller, options)),
    );
}

async function show(
  gateway: GatewayClient,
  caller: string | undefined,
  { server }: HomesOptions,
): Promise<CommandResult> {
  let listing: HomesResponse;
  do listing = await gateway.get("homes");
  while (!listing.isComplete);
  const homes = listing.homes.filter(
    (home) => home.caller === (caller ?? home.caller) && home.server === (server ?? home.server),
  );
  const total = homes.reduce((sum, { bytes }) => sum + bytes, 0);
  const rows = homes.map((home) => [home.caller, home.server, megabytes(home.bytes)]);
  return {
    data: { homes },
    lines: [
      ...(rows.length > 0 ? table([["CALLER", "SERVER", "SIZE"], ...rows]) : []),
      `${counted(homes.length, "home")}, ${megabytes(total)}`,
    ],
  };
}

async function remove(
  gateway: GatewayClient,
  caller: string | undefined,
  { server, yes }: HomesOptions,
): Promise<CommandResult> {
  if (caller === undefined)
    throw new Error("name the caller whose homes are to go\n  fix: `mcp-manifold homes` shows who has one");
  const what = server === undefined ? `every home of ${caller}` : `the home of ${caller} for ${server}`;
  if (!yes && !(await confirmed(`Delete ${what}, with all that servers keep there?`)))
    throw new Error("nothing was removed\n  fix: answer y, or give --yes");
  const { notes } = await gateway.post<ActionResponse>("homes/remove", { caller, server });
  return { data: { caller, server, notes }, lines: notes.length > 0 ? [...notes] : [`Removed ${what}.`] };
}

function megabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}
