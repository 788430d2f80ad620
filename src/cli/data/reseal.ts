import type { Command } from "commander";
import { runningGateways } from "../../store/presence.js";
import { resealStore } from "../../store/reseal.js";
import { HOUR_MS } from "../../util/clock.js";
import {
  CONFIG_OPTION,
  counted,
  JSON_OPTION,
  present,
  type CommandResult,
  type CommonOptions,
} from "../output.js";
import { loadStorage, withStore } from "./storage.js";

/** A browser's cookie is the longest lived of the sealed values that expire. */
const HANDED_OUT_MS = 8 * HOUR_MS;

export function addResealCommand(program: Command): void {
  program
    .command("reseal")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION)
    .action((options: CommonOptions) => present(options, () => reseal(options)));
}

function reseal({ config }: CommonOptions): Promise<CommandResult> {
  const settings = loadStorage(config);
  const { secrets, clock, log } = settings;
  if (secrets.length === 0) {
    const list = '["${MANIFOLD_SECRET}", "${file:${dataDir}/secret}"]';
    throw new Error(
      `"secret" is not set, so there is no new secret to seal with\n  fix: add "secret": ${list}, restart the gateway, and run this again`,
    );
  }
  return withStore(settings, async (store, sealer) => {
    const running = await runningGateways(store, clock, log);
    const behind = running.filter(({ secretIds }) => secretIds[0] !== sealer.secretIds[0]);
    if (behind.length > 0) {
      throw new Error(
        `not every gateway seals with the first secret yet: ${behind.map(({ name }) => name).join(", ")}. Nothing was changed\n` +
          '  fix: restart each with this "secret", and run this again',
      );
    }
    const { resealed, unreadable, since } = await resealStore(store, sealer, clock);
    const hasOld = sealer.secretIds.length > 1;
    const usedAt = Math.max(0, ...running.map(({ oldSecretUsedAt = 0 }) => oldSecretUsedAt));
    const data = {
      resealed,
      unreadable: unreadable.length,
      removeAfter: hasOld ? new Date(since + HANDED_OUT_MS).toISOString() : undefined,
      oldSecretLastUsed: usedAt > 0 ? new Date(usedAt).toISOString() : undefined,
    };
    const lines = [`Sealed ${counted(resealed, "record")} anew.`];
    if (unreadable.length > 0) {
      const kinds = [...new Set(unreadable.map((key) => key.split(":")[0]))].join(", ");
      lines.push(
        `None of these secrets opens ${counted(unreadable.length, "record")} (${kinds}). To get them back, add their secret to the end of "secret", restart, and run this again.`,
      );
    } else lines.push("The store needs only the first secret.");
    if (hasOld) {
      lines.push(
        `Remove the other secrets after ${data.removeAfter}, when the cookies and access tokens that they sealed have expired.`,
        "Session ids and task ids do not expire. A host that still has an old one then starts a new session, and cannot fetch that task.",
        usedAt > 0
          ? `A running gateway last needed an old secret at ${data.oldSecretLastUsed}. Run this again to see whether that has stopped.`
          : "No running gateway has reported needing an old secret.",
        "Backups from before now need the old secret. Make a new one.",
      );
    }
    return { data, lines };
  });
}
