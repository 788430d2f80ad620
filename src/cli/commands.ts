import { type Command, InvalidArgumentError } from "commander";
import { tuneEngine } from "./engine.js";
import { CONFIG_OPTION } from "./output.js";
import type { ServeOptions } from "./serve.js";

export interface CommandEntry {
  readonly name: string;
  readonly summary: string;
  readonly examples: readonly string[];
  /** Gives the function that adds it to the program. Only the command that was asked for is loaded. */
  readonly load: () => Promise<(program: Command) => void>;
}

export const COMMANDS: readonly CommandEntry[] = [
  {
    name: "init",
    summary: "write a config from those of Claude, Codex, Cursor, VS Code and other hosts",
    examples: ["", "--dry-run", "--from ~/work/.vscode/mcp.json"],
    load: async () => (await import("./init.js")).addInitCommand,
  },
  {
    name: "serve",
    summary: "run the gateway",
    examples: ["", "--config team.json --port 9000", "--stdio"],
    load: () => Promise.resolve(addServeCommand),
  },
  {
    name: "add",
    summary: "add a server to the config",
    examples: [
      "files -- npx -y @modelcontextprotocol/server-filesystem ./docs",
      "wiki https://wiki.example.com/mcp --header 'Authorization: Bearer ${WIKI_TOKEN}'",
      "orders --openapi https://orders.example.com/openapi.json",
      "weather --from server.json --set REGION=eu",
    ],
    load: async () => (await import("./add.js")).addAddCommand,
  },
  {
    name: "remove",
    summary: "remove a server from the config",
    examples: ["files"],
    load: async () => (await import("./remove.js")).addRemoveCommand,
  },
  {
    name: "check",
    summary: "validate the config without starting anything",
    examples: ["", "--config team.json --strict --json"],
    load: async () => (await import("./check.js")).addCheckCommand,
  },
  {
    name: "can",
    summary: "say whether a caller may make a call, and which rule or guard decides",
    examples: [
      "key:ci github/delete_repo",
      `group:eng db/execute_sql --args '{"sql": "drop table t"}' --expect deny`,
    ],
    load: async () => (await import("./can.js")).addCanCommand,
  },
  {
    name: "doctor",
    summary: "connect to every server, and say what is wrong and what to do",
    examples: ["", "github --timeout 120"],
    load: async () => (await import("./doctor.js")).addDoctorCommand,
  },
  {
    name: "status",
    summary: "show the state of a running gateway and its servers",
    examples: ["", "--url https://mcp.example.com --json"],
    load: async () => (await import("./remote/status.js")).addStatusCommand,
  },
  {
    name: "list",
    summary: "list a running gateway's tools, prompts, resources or templates",
    examples: ["", "pull request", "prompts --server github", "--as group:support"],
    load: async () => (await import("./remote/list.js")).addListCommand,
  },
  {
    name: "call",
    summary: "call a tool through a running gateway",
    examples: [
      "files__read_text_file path=README.md head=5",
      `files__read_text_file '{"path": "README.md"}' --json`,
    ],
    load: async () => (await import("./remote/call.js")).addCallCommand,
  },
  {
    name: "restart",
    summary: "restart one of a running gateway's servers",
    examples: ["files"],
    load: async () => (await import("./remote/controls.js")).addRestartCommand,
  },
  {
    name: "reload",
    summary: "have a running gateway read its config again",
    examples: [""],
    load: async () => (await import("./remote/controls.js")).addReloadCommand,
  },
  {
    name: "homes",
    summary: "show how much callers' homes hold, or remove a person's",
    examples: ["", "key:alice --remove", "key:alice --server browser --remove --yes"],
    load: async () => (await import("./remote/homes.js")).addHomesCommand,
  },
  {
    name: "changes",
    summary: "show how tools' definitions have changed",
    examples: ["", "github --pending"],
    load: async () => (await import("./remote/changes.js")).addChangesCommand,
  },
  {
    name: "approve",
    summary: "show a pinned server's new and changed tools, and approve them",
    examples: ["github create_issue", "github --all"],
    load: async () => (await import("./remote/changes.js")).addApproveCommand,
  },
  {
    name: "approvals",
    summary: "show the calls that wait for a person, and allow or deny one",
    examples: ["", "allow ID", "deny ID --reason 'Not before the release'"],
    load: async () => (await import("./remote/approvals.js")).addApprovalsCommand,
  },
  {
    name: "sign-ins",
    summary: "show signed-in hosts and personal keys, with their last use",
    examples: ["", "ann@example.com --json"],
    load: async () => (await import("./remote/sign-ins.js")).addSignInsCommand,
  },
  {
    name: "revoke",
    summary: "end a sign-in or a personal key, or everything of one person",
    examples: ["--id ID", "--person user:ann@example.com"],
    load: async () => (await import("./remote/sign-ins.js")).addRevokeCommand,
  },
  {
    name: "schema",
    summary: "print the config's JSON Schema",
    examples: ["> config.schema.json"],
    load: async () => (await import("./schema.js")).addSchemaCommand,
  },
  {
    name: "key",
    summary: "make an API key",
    examples: ["ci --group bots", "contractor --expires 90d"],
    load: async () => (await import("./key.js")).addKeyCommand,
  },
  {
    name: "audit",
    summary: "show who called what",
    examples: ["--since 2h", "--since yesterday --until yesterday", "--caller ci --tool 'delete_*' --json"],
    load: async () => (await import("./audit.js")).addAuditCommand,
  },
  {
    name: "usage",
    summary: "show calls by day, caller or tool, and the tools that nobody uses",
    examples: ["--since 30d --by caller", "--since 90d --unused --csv", "--view-for support"],
    load: async () => (await import("./remote/usage.js")).addUsageCommand,
  },
  {
    name: "reseal",
    summary: "seal what is stored with the first secret, and say when the others can go",
    examples: [""],
    load: async () => (await import("./data/reseal.js")).addResealCommand,
  },
  {
    name: "backup",
    summary: "write the store and the data folder to one file, while the gateway runs",
    examples: ["manifold.tar.gz"],
    load: async () => (await import("./data/backup.js")).addBackupCommand,
  },
  {
    name: "restore",
    summary: "put a backup into an empty store and data folder",
    examples: ["manifold.tar.gz", "manifold.tar.gz --only store"],
    load: async () => (await import("./data/restore.js")).addRestoreCommand,
  },
];

function addServeCommand(program: Command): void {
  program
    .command("serve")
    .option(...CONFIG_OPTION)
    .option("--host <address>", "the address to listen on, in place of listen.host")
    .option(
      "--port <number>",
      "the port to listen on, in place of listen.port; 0 picks a free one",
      parsePort,
    )
    .option("--stdio", "serve one host on standard input and output instead of listening")
    .action(async (options: ServeOptions) => {
      tuneEngine(); // Before the gateway's code is loaded.
      await (await import("./serve.js")).serve(options);
    });
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("It must be from 0 to 65535.");
  return Number(text);
}
