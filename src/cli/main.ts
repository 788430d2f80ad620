#!/usr/bin/env node
import { Command } from "commander";
import { ConfigError } from "../config/reader/issue.js";
import { VERSION } from "../protocol/mcp.js";
import { COMMANDS } from "./commands.js";
import { EXIT_BAD_CONFIG, EXIT_FAILED, EXIT_UNHEALTHY, print } from "./output.js";
import { EXIT_REFUSED, EXIT_UNREACHABLE, RemoteError } from "./remote/remote-error.js";

const GUIDE = `
From your hosts' config files to a running gateway:
  mcp-manifold init
  mcp-manifold serve

Exit codes: 0 done, ${EXIT_FAILED} failed, ${EXIT_BAD_CONFIG} the config is not valid, ${EXIT_UNHEALTHY} a server or a tool is not well,
${EXIT_UNREACHABLE} no gateway answered, ${EXIT_REFUSED} it refused the key.`;

const program = new Command("mcp-manifold")
  .description("An MCP gateway: many MCP servers behind one URL.")
  .version(VERSION)
  .showHelpAfterError()
  .addHelpText("after", GUIDE);

const wanted = process.argv.slice(2).find((word) => word !== "help" && !word.startsWith("-"));
for (const { name, summary, examples, load } of COMMANDS) {
  if (name === wanted) (await load())(program);
  else program.command(name);
  const command = program.commands.at(-1)!;
  const lines = examples.map((example) => `  mcp-manifold ${name} ${example}`.trimEnd());
  command
    .description(command.description() || summary)
    .addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof RemoteError) process.exitCode = error.exitCode;
  else process.exitCode = error instanceof ConfigError ? EXIT_BAD_CONFIG : EXIT_FAILED;
  await print(process.stderr, (error as Error).message);
}
process.exit();
