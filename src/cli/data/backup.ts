import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { isWithin, resolveLinks } from "../../sandbox/paths.js";
import { writeBackup } from "../../store/backup/backup.js";
import {
  CONFIG_OPTION,
  counted,
  JSON_OPTION,
  present,
  type CommandResult,
  type CommonOptions,
} from "../output.js";
import { loadStorage, withStore } from "./storage.js";

const MAX_SHOWN = 20;

export function addBackupCommand(program: Command): void {
  program
    .command("backup")
    .argument("<file>", "the .tar.gz file to write")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION)
    .action((file: string, options: CommonOptions) => present(options, () => backup(resolve(file), options)));
}

function backup(file: string, { config }: CommonOptions): Promise<CommandResult> {
  const settings = loadStorage(config);
  const { dataDir, clock, files: excluded } = settings;
  if (existsSync(file)) throw new Error(`${file} exists\n  fix: name a new file`);
  if (!existsSync(dirname(file))) throw new Error(`there is no folder ${dirname(file)}\n  fix: create it`);
  if (isWithin(resolveLinks(file).real, resolveLinks(dataDir).real))
    throw new Error(
      `${file} is in the data folder, so it would be part of itself\n  fix: write it elsewhere`,
    );
  return withStore(settings, async (store, sealer, generatedSecret) => {
    const result = await writeBackup(file, { store, sealer, clock, dataDir, generatedSecret, excluded });
    const { entries, unreadable, files, problems } = result;
    const lines = [
      `Wrote ${counted(entries, "record")} and ${counted(files, "file")} to ${file}.`,
      generatedSecret
        ? "It holds the generated secret, so whoever reads it can use people's accounts. Keep it private."
        : 'It does not hold "secret", which a restore needs. Keep that too.',
      ...(unreadable > 0
        ? [`The secret does not open ${unreadable} of the records. They are copied as they are.`]
        : []),
      ...problems.slice(0, MAX_SHOWN).map(({ path, problem }) => `${JSON.stringify(path)} ${problem}.`),
      ...(problems.length > MAX_SHOWN ? [`--json lists all ${problems.length} such files.`] : []),
    ];
    return { data: { file, ...result, holdsSecret: generatedSecret !== undefined }, lines };
  });
}
