import { resolve } from "node:path";
import type { Command } from "commander";
import { propertiesOf } from "../config/reader/document.js";
import { namespaceOf } from "../config/reader/slug.js";
import { checkEdit, openConfigFile } from "./edit/config-file.js";
import { replaceFile } from "./edit/files.js";
import { withoutProperty } from "./edit/text.js";
import { type CommonOptions, CONFIG_OPTION, JSON_OPTION, present, type CommandResult } from "./output.js";
import { unknownServer } from "./unknown-server.js";

export function addRemoveCommand(program: Command): void {
  program
    .command("remove")
    .argument("<name>", "the server's key in the config, or its namespace")
    .option(...CONFIG_OPTION)
    .option(...JSON_OPTION)
    .action((name: string, options: CommonOptions) => present(options, () => remove(name, options.config)));
}

function remove(name: string, file: string): CommandResult {
  const { text, servers } = openConfigFile(file);
  const all = propertiesOf(servers);
  const server =
    all.find((each) => each.name === name) ?? all.find((each) => namespaceOf(each.name) === name);
  if (!server)
    throw unknownServer(
      name,
      all.map((each) => each.name),
    );

  const edited = withoutProperty(text, server.key.parent!);
  checkEdit(file, text, edited, process.env);
  replaceFile(file, edited);
  const unusedVariables = [...new Set(text.match(/(?<=\$\{)MCP_\w+(?=\})/g))].filter(
    (variable) => !edited.includes(`\${${variable}}`),
  );
  return {
    data: { file: resolve(file), name: server.name, unusedVariables },
    lines: [
      `Removed "${server.name}" from ${file}.`,
      ...(unusedVariables.length > 0 ? [`No longer used, but still set: ${unusedVariables.join(", ")}`] : []),
    ],
  };
}
