import { expect, vi } from "vitest";
import type { DefinitionChange } from "../../src/catalog/definition-change.js";
import { Runtime } from "../../src/gateway/runtime.js";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import type { RawHost } from "../kit/raw-host.js";

/** A gateway, with its record of definitions. */
export async function runWithRecord(config: object, options?: GatewayOptions) {
  const start = vi.spyOn(Runtime, "start");
  const gateway = await runGateway(config, options);
  const { definitions } = ((await start.mock.results.at(-1)!.value) as Runtime).services;
  start.mockRestore();
  const pending = () => definitions.changes({ state: "pending" });
  const approveAll = async () => definitions.approve(await pending(), "admin");
  const record = async () => (await definitions.changes({})).map(summary);
  return { ...gateway, definitions, pending, approveAll, record };
}

function summary({ state, tool, diff }: DefinitionChange): string {
  const descriptions = diff.flatMap(({ kind, text }) => {
    const [, description] = /"description": "(.*)"/.exec(text) ?? [];
    return description ? `${{ same: "", added: "+", removed: "-" }[kind]}${description}` : [];
  });
  return [state, tool, ...descriptions].join(" ");
}

export async function expectUnknown(host: RawHost, name: string): Promise<void> {
  const { error } = await host.request("tools/call", { name });
  expect(error).toEqual({ code: -32602, message: `Unknown tool: ${name}` });
}
