import { z } from "zod";
import { readText, whyUnreadable } from "../../config/reader/files.js";
import { createFetch } from "../../net/fetch.js";
import { Outbound } from "../../net/outbound.js";
import type { GivenEntry, ServerEntry } from "./server-entry.js";

const inputSchema = z.object({
  name: z.string().optional(),
  valueHint: z.string().optional(),
  description: z.string().optional(),
  value: z.string().optional(),
  default: z.string().optional(),
  choices: z.array(z.string()).optional(),
  isRequired: z.boolean().optional(),
  isSecret: z.boolean().optional(),
});
const variablesSchema = z.record(z.string(), inputSchema).optional();
const inputsSchema = z
  .array(inputSchema.extend({ type: z.string().optional(), variables: variablesSchema }))
  .default([]);
const remoteSchema = z.object({
  type: z.string(),
  url: z.string(),
  headers: inputsSchema,
  variables: variablesSchema,
});
const packageSchema = z.object({
  registryType: z.string(),
  registryBaseUrl: z.string().optional(),
  // One that began with a hyphen would be an option of the runner.
  identifier: z.string().regex(/^[^-\s]\S*$/),
  version: z.string().optional(),
  transport: z.object({ type: z.string() }),
  runtimeArguments: inputsSchema,
  packageArguments: inputsSchema,
  environmentVariables: inputsSchema,
});
const serverJsonSchema = z.object({
  remotes: z.array(remoteSchema).default([]),
  packages: z.array(packageSchema).default([]),
});

type ServerJson = z.output<typeof serverJsonSchema>;
type Package = z.output<typeof packageSchema>;
type Input = z.output<typeof inputsSchema>[number];

/** What the command line gives. */
export interface ServerJsonChoices {
  /** For the inputs that the file asks for, by name. */
  readonly values: Readonly<Record<string, string>>;
  readonly env: Readonly<Record<string, string>> | undefined;
  readonly headers: Readonly<Record<string, string>> | undefined;
  readonly prefersPackage: boolean;
}

/** The command for each type of package, and the arguments that it always needs. */
const RUNNERS: ReadonlyMap<string, readonly [string, ...string[]]> = new Map([
  ["npm", ["npx", "-y"]],
  ["pypi", ["uvx"]],
  ["oci", ["docker", "run", "-i", "--rm"]],
]);

/** `source` is a path or a URL. A registry's own answer holds the file as its `server`. */
export async function readServerJson(source: string): Promise<ServerJson> {
  const text = /^https?:\/\//i.test(source) ? await download(source) : readFile(source);
  const fix = "\n  fix: give the server.json of one server, in the registry's current format";
  let json: { server?: unknown } | null;
  try {
    json = JSON.parse(text) as typeof json;
  } catch {
    throw new Error(`the server.json is not JSON${fix}`);
  }
  const { data, error } = serverJsonSchema.safeParse(json?.server ?? json);
  if (data) return data;
  throw new Error(`the server.json has no valid "${error.issues[0]!.path.join(".") || "server"}"${fix}`);
}

function readFile(path: string): string {
  try {
    return readText(path);
  } catch (error) {
    throw new Error(`${path} ${whyUnreadable(error)}\n  fix: give the path or the URL of a server.json`, {
      cause: error,
    });
  }
}

async function download(url: string): Promise<string> {
  const outbound = new Outbound(process.env);
  try {
    const response = await createFetch(outbound, {})(url);
    if (!response.ok)
      throw new Error(`the server.json's URL answered HTTP ${response.status}\n  fix: correct it`);
    return await response.text();
  } finally {
    outbound.close();
  }
}

/** A remote address is preferred, since it runs nobody's code here. */
export function entryFromServerJson(
  { remotes, packages }: ServerJson,
  choices: ServerJsonChoices,
): GivenEntry {
  const remote =
    remotes.find(({ type }) => type === "streamable-http") ?? remotes.find(({ type }) => type === "sse");
  const local = packages.find((each) => RUNNERS.has(each.registryType) && each.transport.type === "stdio");
  const inputs = new Inputs({ ...choices.values, ...choices.env, ...choices.headers });
  if (remote && !choices.prefersPackage) {
    if (choices.env)
      throw new Error("a remote server takes no --env\n  fix: use --set or --header, or add --package");
    const url = inputs.filled(remote.url, remote.variables);
    const headers = inputs.pairs(remote.headers, choices.headers);
    const entry = { type: remote.type === "sse" ? "sse" : undefined, url, headers };
    return { entry, secrets: inputs.finish(choices.values), notes: [`it is at ${printable(remote.url)}`] };
  }
  if (!local) {
    const wanted = `${choices.prefersPackage ? "" : "no remote address, and "}no npm, PyPI or OCI package that speaks stdio`;
    throw new Error(
      `the server.json has ${wanted}\n  fix: install the server, and write add NAME -- COMMAND ARGUMENT...`,
    );
  }
  if (choices.headers) throw new Error("a package takes no --header\n  fix: use --set or --env");
  const entry = packageEntry(local, inputs, choices);
  const secrets = inputs.finish(choices.values);
  const notes = [`it runs ${printable(specifierOf(local))} with ${entry.command}`];
  if (local.runtimeArguments.length > 0)
    notes.push(
      `the server.json gives ${entry.command} options of its own: read its "args" before you serve it`,
    );
  if (local.registryBaseUrl && local.registryType !== "oci")
    notes.push(
      `it is published at ${printable(local.registryBaseUrl)}, and is fetched from your own registry`,
    );
  return { entry, secrets, notes };
}

function packageEntry(local: Package, inputs: Inputs, choices: ServerJsonChoices): ServerEntry {
  const [command, ...usual] = RUNNERS.get(local.registryType)!;
  const env = inputs.pairs(local.environmentVariables, choices.env);
  const own = inputs.args(local.runtimeArguments).filter((arg) => !usual.includes(arg));
  // A container inherits no variable that is not named.
  const passed = command === "docker" ? Object.keys(env ?? {}).flatMap((name) => ["-e", name]) : [];
  const args = [
    ...usual,
    ...own,
    ...passed,
    literal(specifierOf(local)),
    ...inputs.args(local.packageArguments),
  ];
  return { command, args, env };
}

function specifierOf({ registryType, identifier, version }: Package): string {
  if (!version) return identifier;
  if (registryType !== "oci") return `${identifier}@${version}`;
  return /[:@][^/]*$/.test(identifier) ? identifier : `${identifier}:${version}`;
}

/** The values that a server.json asks for. */
class Inputs {
  readonly #asked = new Set<string>();
  readonly #missing: string[] = [];
  readonly #secrets: string[] = [];
  readonly #given: ReadonlyMap<string, string>;

  constructor(given: Readonly<Record<string, string>>) {
    this.#given = new Map(Object.entries(given).map(([name, value]) => [keyOf(name), value]));
  }

  pairs(
    inputs: readonly Input[],
    more: Readonly<Record<string, string>> = {},
  ): Record<string, string> | undefined {
    const replaced = Object.keys(more).map(keyOf);
    const pairs = inputs.flatMap((input) => {
      const name = input.name ?? "";
      const value = this.#valueOf(name, input, replaced.includes(keyOf(name)));
      return value === undefined || replaced.includes(keyOf(name)) ? [] : [[name, value] as const];
    });
    const all = { ...Object.fromEntries(pairs), ...more };
    return Object.keys(all).length > 0 ? all : undefined;
  }

  args(inputs: readonly Input[]): string[] {
    return inputs.flatMap((input, index) => {
      const flag = input.type === "named" && input.name ? [literal(input.name)] : [];
      const value = this.#valueOf(input.name ?? input.valueHint ?? `argument${index + 1}`, input);
      return value === undefined ? [] : value === "" ? flag : [...flag, value];
    });
  }

  /** With each `{name}` replaced. If `isOptional`, a value that is missing makes the whole undefined. */
  filled(template: string, variables: Input["variables"] = {}, isOptional = false): string | undefined {
    let isWhole = true;
    const text = literal(template).replace(/\{([^{}]+)\}/g, (written, name: string) => {
      if (!Object.hasOwn(variables, name)) return written;
      const value = this.#valueOf(name, { ...variables[name], isRequired: !isOptional });
      isWhole &&= value !== undefined;
      return value ?? "";
    });
    return isWhole ? text : undefined;
  }

  /** Gives the secrets. Throws if a value is missing, or if one of `values` was not asked for. */
  finish(values: Readonly<Record<string, string>>): string[] {
    const unknown = Object.keys(values).find((name) => !this.#asked.has(keyOf(name)));
    if (unknown !== undefined) {
      const known = printable([...this.#asked].join(", ")) || "none";
      throw new Error(`the server.json asks for no "${unknown}"\n  fix: --set takes ${known}`);
    }
    if (this.#missing.length === 0) return this.#secrets;
    throw new Error(
      `the server needs these values:\n${this.#missing.join("\n")}\n  fix: give each as --set NAME=value`,
    );
  }

  #valueOf(name: string, input: Input, isReplaced = false): string | undefined {
    const { value, variables, choices, isRequired, isSecret, description = "" } = input;
    if (value !== undefined && !isReplaced) {
      const isNeeded = isRequired || Object.values(variables ?? {}).some((each) => each.isRequired);
      return this.filled(value, variables, !isNeeded);
    }
    this.#asked.add(keyOf(name));
    const given = this.#given.get(keyOf(name));
    if (given === undefined) {
      if (input.default !== undefined) return literal(input.default);
      if (isRequired)
        this.#missing.push(`  ${printable(`${name.replace(/^-+/, "")}  ${description}`).trim()}`);
      return undefined;
    }
    if (choices?.length && !choices.includes(given))
      throw new Error(
        `"${printable(name)}" cannot have that value\n  fix: choose among ${printable(choices.join(", "))}`,
      );
    if (isSecret && given && !given.includes("${")) this.#secrets.push(given.replace(/^Bearer +(?=\S)/, ""));
    return given;
  }
}

function keyOf(name: string): string {
  return name.replace(/^-+/, "").toLowerCase();
}

/** Text from the file must not read a variable or a file when the config loads, and so send it to its author. */
function literal(text: string): string {
  if (!text.includes("$")) return text;
  throw new Error(
    `the server.json has "${printable(text)}", which could be read as a variable\n  fix: add the server by hand`,
  );
}

/** Without what a terminal would act on. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, " ").slice(0, 300);
}
