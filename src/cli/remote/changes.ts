import type { Command } from "commander";
import { nearestNames } from "../../admin/api/nearest.js";
import type { Approved, Changes, ConfigSummary } from "../../admin/api/contract.js";
import type { DefinitionChange } from "../../catalog/definition-change.js";
import { confirmed } from "../confirm.js";
import { counted, EXIT_FAILED, EXIT_UNHEALTHY, type CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";
import { oneLine } from "../table.js";

const PAGE_SIZE = 200;
const MARKS = { same: " ", added: "+", removed: "-" } as const;

interface ApproveOptions extends RemoteOptions {
  readonly all?: boolean;
  readonly yes?: boolean;
}

export function addChangesCommand(program: Command): void {
  remoteCommand(program, "changes")
    .description(
      `show how tools' definitions have changed; the exit code is ${EXIT_UNHEALTHY} if any waits for approval`,
    )
    .argument("[server]", "only this server's")
    .option("--pending", "only those that wait for approval")
    .action((server: string | undefined, options: RemoteOptions & { pending?: boolean }) =>
      withGateway(options, (gateway) =>
        showChanges(gateway, server, options.pending ? "pending" : undefined),
      ),
    );
}

export function addApproveCommand(program: Command): void {
  remoteCommand(program, "approve")
    .argument("<server>", 'a server with "pin": true')
    .argument("[tools...]", "the server's own names for them, as `changes` shows them")
    .option("--all", "every tool of the server that waits")
    .option("-y, --yes", "do not ask: approve whatever waits at this moment")
    .action((server: string, tools: string[], options: ApproveOptions) =>
      withGateway(options, (gateway) => approve(gateway, server, tools, options)),
    );
}

async function showChanges(
  gateway: GatewayClient,
  server: string | undefined,
  state: string | undefined,
): Promise<CommandResult> {
  const changes = await fetchChanges(gateway, server, state);
  const pending = changes.filter((change) => change.state === "pending").length;
  const advice = pending > 0 ? " To approve: mcp-manifold approve SERVER TOOL..." : "";
  return {
    data: { pending, changes },
    lines: [
      ...changes.flatMap(linesOf),
      `${counted(changes.length, "change")}, ${pending} waiting for approval.${advice}`,
    ],
    exitCode: pending > 0 ? EXIT_UNHEALTHY : 0,
  };
}

async function approve(
  gateway: GatewayClient,
  server: string,
  tools: readonly string[],
  { all = false, yes = false }: ApproveOptions,
): Promise<CommandResult> {
  if (all === tools.length > 0)
    throw new Error(
      "name the tools to approve, or give --all\n  fix: `mcp-manifold changes --pending` shows what waits",
    );
  const pending = await fetchChanges(gateway, server, "pending");
  if (!(await gateway.get<ConfigSummary>("config")).pinned.includes(server))
    throw new Error(`${server} is not pinned, so none of its tools is withheld\n  fix: give it "pin": true`);
  const waiting = pending.map(({ tool }) => tool);
  const unknown = tools.find((tool) => !waiting.includes(tool));
  if (unknown !== undefined) {
    const [likely] = nearestNames(unknown, waiting);
    const fix =
      likely === undefined
        ? "`mcp-manifold changes --pending` shows what does"
        : `did you mean ${JSON.stringify(likely)}?`;
    throw new Error(`${JSON.stringify(unknown)} does not wait for approval\n  fix: ${fix}`);
  }
  const changes = pending.filter(({ tool }) => all || tools.includes(tool));
  const diffs = changes.flatMap(linesOf);
  // What waits now need not be what `changes` showed a minute ago.
  const asks = !yes && changes.length > 0;
  if (asks && !(await confirmed([...diffs, `Approve ${counted(changes.length, "change")}?`].join("\n"))))
    throw new Error("nothing was approved\n  fix: answer y, or give --yes");
  const { approved, notes } = await gateway.post<Approved>("approve", {
    changes: changes.map(({ tool, digest }) => ({ server, tool, digest })),
  });
  return {
    data: { approved, notes, changes },
    lines: [...(asks ? [] : diffs), `Approved ${counted(approved, "change")}.`, ...notes],
    exitCode: approved < changes.length ? EXIT_FAILED : 0,
  };
}

async function fetchChanges(
  gateway: GatewayClient,
  server: string | undefined,
  state: string | undefined,
): Promise<DefinitionChange[]> {
  const changes: DefinitionChange[] = [];
  let page: Changes;
  do {
    page = await gateway.get("changes", { server, state, offset: changes.length, limit: PAGE_SIZE });
    changes.push(...page.changes);
  } while (page.changes.length > 0 && changes.length < page.total);
  return changes;
}

function linesOf({ server, tool, state, approvedBy, at, diff }: DefinitionChange): string[] {
  return [
    oneLine(
      `${server} ${tool}: ${state}${approvedBy ? ` by ${approvedBy}` : ""}, seen ${new Date(at).toISOString()}`,
    ),
    ...diff.flatMap(({ kind, text }) => text.split("\n").map((line) => `${MARKS[kind]} ${line}`)),
    "",
  ];
}
