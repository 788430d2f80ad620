import type { Command } from "commander";
import { type CommonOptions, CONFIG_OPTION, JSON_OPTION, present, type CommandResult } from "../output.js";
import { GatewayClient } from "./client.js";
import { locateGateway } from "./locate.js";

export interface RemoteOptions extends CommonOptions {
  readonly url?: string;
  readonly key?: string;
}

/** A command that talks to a running gateway. */
export function remoteCommand(program: Command, name: string): Command {
  return program
    .command(name)
    .option("--url <url>", "the gateway; by default MANIFOLD_URL, or else where the config listens")
    .option("--key <key>", "an API key or a token; MANIFOLD_KEY keeps it out of the shell's history")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION);
}

export function withGateway(
  options: RemoteOptions,
  run: (gateway: GatewayClient) => Promise<CommandResult>,
): Promise<void> {
  const { env } = process;
  return present(options, async () => {
    const url = await locateGateway(options.url ?? env.MANIFOLD_URL, options.config);
    return run(new GatewayClient(url, options.key ?? env.MANIFOLD_KEY));
  });
}
