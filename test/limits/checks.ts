import assert from "node:assert/strict";
import type { Message, Result } from "../kit/messages.js";
import { within } from "../kit/wait.js";

/** Generous, since it only has to tell a refusal from a wait. */
const REFUSAL_MS = 15_000;

export function isServed({ result, error }: Message): boolean {
  return !error && !result?.isError;
}

export function served(message: Message | undefined): Result {
  if (!message || !isServed(message)) assert.fail(`it was refused: ${excerpt(message)}`);
  return message.result ?? {};
}

export function textOf(message: Message): string | undefined {
  return served(message).content?.[0]?.text;
}

export function assertNames(message: Message | undefined, cause: string): void {
  const reason = message?.error?.message ?? (message?.result?.isError && message.result.content?.[0]?.text);
  assert(
    reason && reason.includes(cause),
    `expected a refusal that says "${cause}", and got ${excerpt(message)}`,
  );
}

/** Requires a prompt refusal that names its cause. */
export async function refused(answer: Promise<Message | undefined>, cause: string): Promise<void> {
  assertNames(await within(REFUSAL_MS, answer, `the refusal for ${cause}`), cause);
}

function excerpt(message: Message | undefined): string {
  return JSON.stringify(message)?.slice(0, 400) ?? "no refusal";
}
