import { type Command, Option } from "commander";
import type { EndedSignIns, SignInList, SignInSummary } from "../../admin/api/contract.js";
import { reachOf, timeOf } from "../../admin/sign-ins/wording.js";
import type { CommandResult } from "../output.js";
import { table } from "../table.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";

const PAGE = 1000;

interface RevokeOptions extends RemoteOptions {
  readonly id?: string;
  readonly person?: string;
}

export function addSignInsCommand(program: Command): void {
  remoteCommand(program, "sign-ins")
    .argument("[text]", "only those with this in their person, name or id")
    .action((text: string | undefined, options: RemoteOptions) =>
      withGateway(options, (gateway) => list(gateway, text)),
    );
}

/** The id is an option, since one may begin with a hyphen. */
export function addRevokeCommand(program: Command): void {
  remoteCommand(program, "revoke")
    .addOption(
      new Option("--id <id>", "one sign-in or personal key, as `sign-ins` shows it").conflicts("person"),
    )
    .option("--person <who>", "all sign-ins, personal keys and browser sessions of user:<name> or key:<name>")
    .action((options: RevokeOptions, command: Command) => {
      if (options.id === undefined && options.person === undefined)
        command.error("error: say what to end, with --id or --person");
      return withGateway(options, (gateway) => revoke(gateway, options));
    });
}

async function list(gateway: GatewayClient, q: string | undefined): Promise<CommandResult> {
  const signIns: SignInSummary[] = [];
  for (let offset = 0, total = 1; offset < total; offset += PAGE) {
    const page = await gateway.get<SignInList>("sign-ins", { q, offset, limit: PAGE });
    signIns.push(...page.signIns);
    total = page.total;
  }
  return {
    data: { signIns },
    lines: signIns.length > 0 ? tableOf(signIns) : ["No sign-in or personal key was found."],
  };
}

async function revoke(gateway: GatewayClient, { id, person }: RevokeOptions): Promise<CommandResult> {
  const { ended, notes } = await (id === undefined
    ? gateway.post<EndedSignIns>("sign-ins/end-all", { person })
    : gateway.post<EndedSignIns>("sign-ins/end", { id }));
  return {
    data: { ended, notes },
    lines: [
      ...(ended.length > 0 ? ["Ended:", ...tableOf(ended)] : []),
      ...(id === undefined ? ["Their browser sessions have been ended."] : []),
      ...notes,
    ],
  };
}

function tableOf(signIns: readonly SignInSummary[]): string[] {
  const rows = signIns.map((each) => [
    each.person,
    each.kind,
    each.name,
    reachOf(each),
    each.lastUsedAt === undefined ? "never" : timeOf(each.lastUsedAt),
    timeOf(each.expiresAt),
    each.id,
  ]);
  return table([["PERSON", "KIND", "NAME", "MAY USE", "LAST USED", "EXPIRES", "ID"], ...rows]);
}
