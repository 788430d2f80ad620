import { expect } from "vitest";
import type { Exchange } from "../kit/raw-host.js";

/** Gives the one well-formed answer, which does not blame the gateway. */
export function soleAnswer({ status, messages, text }: Exchange, input: string): any {
  const context = `${input.slice(0, 1500)}\n-> ${status} ${text.slice(0, 500)}`;
  const answers = messages.filter((message) => message.method === undefined);
  expect([0, 500], context).not.toContain(status);
  expect(answers, context).toHaveLength(1);
  const [{ jsonrpc, result, error }] = answers;
  const isError = Number.isInteger(error?.code) && typeof error.message === "string";
  expect([jsonrpc, isError !== result instanceof Object], context).toEqual(["2.0", true]);
  expect(text, context).not.toContain('"internal"');
  return answers[0];
}

/** The log's reports of exceptions. */
export function slips(logs: Record<string, any>[]): unknown[] {
  return logs.filter((line) =>
    /inside the gateway|API failed|TypeError|RangeError/.test(JSON.stringify(line)),
  );
}
