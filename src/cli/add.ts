import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { parseEnv } from "node:util";
import type { Command } from "commander";
import { parseTree } from "jsonc-parser";
import { propertiesOf } from "../config/reader/document.js";
import { Files, readText } from "../config/reader/files.js";
import { openConfig } from "../config/load.js";
import { namespaceOf } from "../config/reader/slug.js";
import { hasScheme } from "../config/reader/web-url.js";
import { checkEdit, openConfigFile, remoteIn } from "./edit/config-file.js";
import { lineEndingOf, PRIVATE, replaceFile } from "./edit/files.js";
import { OwnFiles } from "./edit/own-files.js";
import { envFileNameFor, SecretMover } from "./edit/secret-mover.js";
import type { GivenEntry, ServerEntry } from "./edit/server-entry.js";
import { withSharingChoice } from "./edit/sharing-choice.js";
import { OFFLINE_OPTION, withSignIn } from "./edit/sign-in.js";
import { withProperty } from "./edit/text.js";
import {
  collect,
  commandLine,
  type CommonOptions,
  CONFIG_OPTION,
  counted,
  JSON_OPTION,
  present,
  type CommandResult,
} from "./output.js";

interface AddOptions extends CommonOptions {
  readonly env?: readonly string[];
  readonly header?: readonly string[];
  readonly openapi?: string;
  readonly from?: string;
  readonly set?: readonly string[];
  readonly package?: boolean;
  readonly offline?: boolean;
  readonly shared?: boolean;
}

const NAMED_VALUE = /^([^=]+)=(.*)$/s;
const BARE_ADDRESS = /^(?:[\w.-]+:\d+(?:\/|$)|[\w-]+(?:\.[\w-]+)+\/)/;

export function addAddCommand(program: Command): void {
  program
    .command("add")
    .argument("<name>", "the server's name, which prefixes its tools")
    .argument("[target...]", "its URL; or --, then its command and arguments")
    .option(...CONFIG_OPTION)
    .option("-e, --env <NAME=value>", "a variable for the command; may be repeated", collect)
    .option("-H, --header <Name: value>", "a header for the URL; may be repeated", collect)
    .option(
      "--openapi <URL or file>",
      "a REST API's description; a URL after the name is then its base address",
    )
    .option("--from <file or URL>", "a registry's server.json, which says how to reach or run the server")
    .option("--set <NAME=value>", "a value that the server.json asks for; may be repeated", collect)
    .option("--package", "run the server.json's package, though it has a remote address")
    .option("--shared", "all callers share one process, and what it keeps, such as a memory")
    .option(...OFFLINE_OPTION)
    .option(...JSON_OPTION)
    .showHelpAfterError("  fix: write add NAME URL, or add NAME -- COMMAND ARGUMENT...; --help has examples")
    .action((name: string, target: string[], options: AddOptions) =>
      present(options, async () => add(name, await entryFrom(target, options), options)),
    );
}

async function entryFrom(target: readonly string[], options: AddOptions): Promise<GivenEntry> {
  const { openapi, from, set, header, env } = options;
  if (from === undefined) {
    if (set || options.package) throw new Error("--set and --package go with --from\n  fix: add --from FILE");
    if (openapi !== undefined) return { entry: openApiEntryOf(openapi, target, options) };
    if (target.length > 0) return { entry: entryOf(target, options) };
    throw new Error(
      "the server's URL or command is missing\n  fix: write add NAME URL, or add NAME -- COMMAND ARGUMENT...",
    );
  }
  if (target.length > 0 || openapi !== undefined)
    throw new Error("--from takes no URL, command or --openapi\n  fix: give one of them");
  const { entryFromServerJson, readServerJson } = await import("./edit/server-json.js");
  return entryFromServerJson(await readServerJson(from), {
    values: pairsOf(set, NAMED_VALUE, "--set NAME=value") ?? {},
    env: pairsOf(env, NAMED_VALUE, "--env NAME=value"),
    headers: headersOf(header),
    prefersPackage: options.package === true,
  });
}

function openApiEntryOf(
  description: string,
  [url, extra]: readonly string[],
  { env, header }: AddOptions,
): ServerEntry {
  if (env || extra !== undefined) throw new Error("--openapi takes no command or --env\n  fix: use --header");
  const isFile = !hasScheme(description) && !description.includes("${");
  if (isFile && !existsSync(description))
    throw new Error(
      "the description is neither a URL nor a file\n  fix: start it with https://, or correct its path",
    );
  return { openapi: isFile ? resolve(description) : description, url, headers: headersOf(header) };
}

function headersOf(texts: readonly string[] | undefined): Record<string, string> | undefined {
  return pairsOf(texts, /^([^:]+):\s*(.*)$/s, "--header 'Name: value'");
}

function entryOf([first = "", ...args]: readonly string[], { env, header }: AddOptions): ServerEntry {
  if (hasScheme(first)) {
    if (env || args.length > 0) throw new Error("a URL takes no arguments or --env\n  fix: use --header");
    return { url: first, headers: headersOf(header) };
  }
  if (header)
    throw new Error("a command takes no --header\n  fix: use --env, or start the URL with https://");
  if (BARE_ADDRESS.test(first) && !existsSync(first))
    throw new Error("this looks like a URL with no scheme\n  fix: start it with https:// or http://");
  // Otherwise the program's own -e, -c or -H would be taken as this command's.
  if (args.length > 0 && !process.argv.includes("--"))
    throw new Error("a command with arguments must follow --\n  fix: write add NAME -- COMMAND ARGUMENT...");
  return {
    command: first,
    args: args.length > 0 ? args : undefined,
    env: pairsOf(env, NAMED_VALUE, "--env NAME=value"),
  };
}

/** Not left to the option's parser, whose error would quote the secret. */
function pairsOf(
  texts: readonly string[] | undefined,
  form: RegExp,
  usage: string,
): Record<string, string> | undefined {
  const pairs = texts?.map((text): [string, string] => {
    const [, name, value = ""] = form.exec(text) ?? [];
    if (name === undefined) throw new Error(`a name or its value is missing\n  fix: write ${usage}`);
    return [name, value];
  });
  return pairs && Object.fromEntries(pairs);
}

async function add(
  name: string,
  { entry: given, secrets, notes: givenNotes = [] }: GivenEntry,
  { config: file, offline = false, shared }: AddOptions,
): Promise<CommandResult> {
  const { text, root, report, servers, envFile } = openConfigFile(file);
  if ((servers ?? root).type !== "object")
    throw new Error(`${file} has no object of servers\n  fix: run ${commandLine("check", file)}`);
  const namespace = namespaceOf(name);
  const owner = propertiesOf(servers).find((server) => namespaceOf(server.name) === namespace);
  if (owner)
    throw new Error(
      `${report.locate(owner.key)}: "${owner.name}" has that name\n  fix: choose another, or remove it first`,
    );

  const folder = dirname(resolve(file));
  const envName = envFile ? String(envFile.value) : envFileNameFor(file);
  const envPath = new Files(folder, homedir(), report).resolve(envName);
  const envText = existsSync(envPath) ? readText(envPath) : undefined;
  const env = { ...parseEnv(envText ?? ""), ...process.env };
  const { dataDir, top } = openConfig(file, process.env);
  const expandedEnvPath = top.context.files.resolve(top.find("envFile") ?? envPath);
  const ownFiles = new OwnFiles({ config: resolve(file), envFile: expandedEnvPath, dataDir, env });
  const { entry: placed, objection } = ownFiles.place(given, process.cwd());
  const mover = new SecretMover(env);
  const choice = withSharingChoice(placed, namespace, shared);
  const moved = mover.moveFrom(namespace, choice.entry, secrets);
  const textWith = (entry: ServerEntry): string =>
    servers
      ? withProperty(text, servers, name, entry)
      : withProperty(text, root, "mcpServers", { [name]: entry });
  const laterEnv = { ...process.env, ...mover.values };
  checkEdit(file, text, textWith(moved), laterEnv);

  const { entry, notes: laterNotes } =
    objection === undefined
      ? await withSignIn(moved, {
          offline,
          load: (each) => remoteIn(file, textWith(each), laterEnv, namespace),
        })
      : { entry: { ...moved, disabled: true }, notes: [objection] };
  const notes = [...givenNotes, ...choice.notes, ...laterNotes];
  // Asking the server takes a while, and writing the old text back would undo an edit made meanwhile.
  if (readText(file) !== text) throw new Error(`${file} has just been changed\n  fix: run the command again`);
  let edited = textWith(entry);

  const variables = Object.keys(mover.values);
  if (variables.length > 0) {
    if (envName.includes("${"))
      throw new Error(
        '"envFile" holds a variable, so no secret is added to it\n  fix: add it yourself, and pass ${NAME}',
      );
    // First, so that a running gateway never reads a config whose variables are not there yet.
    appendLines(envPath, envText, mover.lines);
    if (!envFile) edited = withProperty(edited, parseTree(edited)!, "envFile", envName);
  }
  const placement = ownFiles.prepare([entry]);
  replaceFile(file, edited);
  return {
    data: { file: resolve(file), name, namespace, variables, disabled: objection !== undefined, notes },
    lines: [
      `Added "${name}" to ${file}${objection === undefined ? "" : ", switched off"}.`,
      ...notes.map((note) => `  ${note}`),
      ...placement,
      ...(variables.length > 0
        ? [`Moved ${counted(variables.length, "secret")} to ${envPath}. Keep it out of version control.`]
        : []),
      ...(objection === undefined ? [`Next: ${commandLine(`doctor ${namespace}`, file)}`] : []),
    ],
  };
}

function appendLines(path: string, text: string | undefined, lines: readonly string[]): void {
  if (text === undefined) return writeFileSync(path, `${lines.join("\n")}\n`, { mode: PRIVATE, flag: "wx" });
  const eol = lineEndingOf(text);
  replaceFile(path, text + (text === "" || text.endsWith(eol) ? "" : eol) + lines.join(eol) + eol);
}
