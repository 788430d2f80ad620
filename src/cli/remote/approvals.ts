import { Argument, type Command } from "commander";
import type { HeldCall, HeldCallDetails, HeldCalls } from "../../admin/api/contract.js";
import { timeOf } from "../../admin/sign-ins/wording.js";
import { Json } from "../../json/json.js";
import type { CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";

interface ApprovalsOptions extends RemoteOptions {
  readonly reason?: string;
}

export function addApprovalsCommand(program: Command): void {
  remoteCommand(program, "approvals")
    .addArgument(new Argument("[answer]", "what to say to one call").choices(["allow", "deny"]))
    .argument("[id]", "the call, as the list shows it")
    .option("--reason <text>", "with deny: what the caller is told")
    .action(
      (answer: string | undefined, id: string | undefined, options: ApprovalsOptions, command: Command) => {
        if (answer !== undefined && id === undefined)
          command.error(
            `error: say which call to ${answer}, by the id that \`mcp-manifold approvals\` shows`,
          );
        if (options.reason !== undefined && answer !== "deny")
          command.error("error: --reason goes with deny");
        return withGateway(options, (gateway) =>
          answer === undefined ? list(gateway) : send(gateway, answer, id!, options.reason),
        );
      },
    );
}

async function list(gateway: GatewayClient): Promise<CommandResult> {
  const { approvals } = await gateway.get<HeldCalls>("approvals");
  const calls: HeldCallDetails[] = [];
  for (const { id, state } of approvals)
    if (state !== "ran" && state !== "denied") calls.push(await gateway.get(`approvals/${id}`));
  const asData = (call: HeldCallDetails): object => ({
    ...call,
    arguments: Json.parse(Buffer.from(call.arguments), Infinity),
  });
  return {
    data: { approvals: calls.map(asData) },
    lines: calls.length > 0 ? calls.flatMap(linesOf).slice(0, -1) : ["No call is waiting."],
  };
}

async function send(
  gateway: GatewayClient,
  answer: string,
  id: string,
  reason: string | undefined,
): Promise<CommandResult> {
  const { hasAuth } = await gateway.get<HeldCalls>("approvals");
  const call = await gateway.post<HeldCall>(
    `approvals/${encodeURIComponent(id)}/${answer}`,
    { reason },
    hasAuth,
  );
  return {
    data: { approval: call },
    lines: [`${call.server}/${call.name} for ${call.caller}: ${stateOf(call)}.`],
  };
}

function linesOf(call: HeldCallDetails): string[] {
  const { id, server, name, caller, messages, earlier, expiresAt } = call;
  const details = [
    `${stateOf(call)}, until ${timeOf(expiresAt)}`,
    ...messages,
    ...(earlier
      ? [`the same call ${earlier.outcome === "ran" ? "ran" : "was denied"} at ${timeOf(earlier.at)}`]
      : []),
    call.arguments,
  ];
  return [`${id}  ${server}/${name} for ${caller}`, ...details.map((line) => `  ${line}`), ""];
}

function stateOf({ state, waitsFor }: HeldCall): string {
  if (state === "needs_confirmation") return "waits for its caller to confirm it";
  if (state !== "needs_approval") return state;
  return `waits for ${waitsFor.map((by) => by.join(" or ")).join(", and for ")}`;
}
