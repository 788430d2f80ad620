import { Option, type Command } from "commander";
import { restoreBackup, type RestoreOptions } from "../../store/backup/restore.js";
import {
  CONFIG_OPTION,
  counted,
  JSON_OPTION,
  present,
  type CommandResult,
  type CommonOptions,
} from "../output.js";
import { loadStorage } from "./storage.js";

type RestoreFlags = CommonOptions & Pick<RestoreOptions, "only" | "ignoreSecret">;

export function addRestoreCommand(program: Command): void {
  program
    .command("restore")
    .argument("<file>", "a file that backup wrote")
    .addOption(
      new Option("--only <part>", "restore only the store, or only the files").choices(["store", "files"]),
    )
    .option("--ignore-secret", "go on even if accounts and sign-ins will not open")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION)
    .action((file: string, flags: RestoreFlags) => present(flags, () => restore(file, flags)));
}

async function restore(file: string, { config, only, ignoreSecret }: RestoreFlags): Promise<CommandResult> {
  const result = await restoreBackup(file, { ...loadStorage(config), only, ignoreSecret });
  const { entries, files, unreadable, isResealed } = result;
  const createdAt = new Date(result.createdAt).toISOString();
  const lines = [
    `Restored ${counted(entries, "record")} and ${counted(files, "file")}, as they were at ${createdAt}.`,
  ];
  if (isResealed)
    lines.push(
      "The records are sealed anew with this gateway's secret. Hosts start new sessions, and browsers sign in again.",
    );
  if (unreadable > 0) lines.push(`The secret does not open ${unreadable} of the records.`);
  if (entries > 0)
    lines.push("Sign-ins, keys and accounts that were ended after that time are back. End them again.");
  return { data: { ...result, createdAt }, lines };
}
