import { readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { attempt } from "../util/attempt.js";
import { int, type BrokerAnswer, type BrokeredCall } from "./brokered-call.js";
import { libc } from "./libc.js";
import { tagIn } from "./tagged.cjs";

/**
 * Where Landlock does not cover signals, they go only to processes with the sender's tag. The target is the first
 * argument of every such call, and no pointer, so it cannot be changed once it has been judged.
 */
export function answerSignal(tag: number, { name, args }: BrokeredCall): BrokerAnswer {
  const target = int(args[0]);
  const isGroup = name === "kill" && target <= 0;
  if (isGroup && target === 0) return undefined;
  if (target === -1) return constants.errno.EPERM;
  const pid = isGroup ? memberOf(-target) : target;
  const limits = pid && attempt(() => readFileSync(`/proc/${pid}/limits`, "utf8"));
  if (!limits) return constants.errno.ESRCH;
  return tagIn(limits) === tag ? undefined : constants.errno.EPERM;
}

/** A confined process starts a session, and a group stays within one, so any member speaks for all. */
function memberOf(group: number): number | undefined {
  const isMember = (pid: number): boolean => pid > 0 && libc().getpgid(pid) === group;
  return isMember(group) ? group : readdirSync("/proc").map(Number).find(isMember);
}
