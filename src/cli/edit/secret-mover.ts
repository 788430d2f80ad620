import { parse } from "node:path";
import { parseEnv } from "node:util";
import { Secrets } from "../../config/reader/secrets.js";
import { slug } from "../../config/reader/slug.js";
import { escapeRegExp } from "../../util/text.js";
import { mapTexts, type ServerEntry } from "./server-entry.js";

/** A variable, or the start of one with a default. Splitting by it leaves literal text at the even places. */
const VARIABLE = /(\$\{[\w:./-]+?(?::-(?=[^]*\})|\})|(?<=^|^Bearer )\$[A-Z_][A-Z\d_]*$|(?<=\$\{[^]*)\})/;
const SECRET_HOLDERS = ["command", "args", "env", "url", "openapi", "headers", "proxy", "credentials"];

export function envFileNameFor(config: string): string {
  return `${parse(config).name}.env`;
}

/** Takes secrets out of servers' entries, and keeps them as variables for an env file. */
export class SecretMover {
  readonly values: Record<string, string> = {};

  /** `taken` holds the variables that are set already. */
  constructor(private readonly taken: NodeJS.Dict<string>) {}

  /** Throws, having kept nothing, if a secret cannot be written in an env file. */
  moveFrom(server: string, entry: ServerEntry, known: readonly string[] = []): ServerEntry {
    const secrets = [...new Set([...known, ...secretsOf(entry)])].sort(
      (one, other) => other.length - one.length,
    );
    for (const secret of secrets) quoted(secret);
    if (secrets.length === 0) return entry;
    const anySecret = new RegExp(secrets.map(escapeRegExp).join("|"), "g");
    const names = new Map<string, string>();
    const hide = (text: string, key: string): string =>
      text
        .split(VARIABLE)
        .map((piece, index) =>
          index % 2 === 1
            ? piece
            : piece.replace(anySecret, (secret) => {
                if (!names.has(secret)) names.set(secret, this.#keep(`${server} ${key}`, secret));
                return `\${${names.get(secret)}}`;
              }),
        )
        .join("");
    const hidden = SECRET_HOLDERS.filter((key) => key in entry).map((key) => [
      key,
      mapTexts(entry[key], hide, key),
    ]);
    return { ...entry, ...(Object.fromEntries(hidden) as ServerEntry) };
  }

  get lines(): string[] {
    return Object.entries(this.values).map(([name, value]) => `${name}=${quoted(value)}`);
  }

  /** The environment wins over an env file, so the name must be one that no shell is likely to have. */
  #keep(label: string, secret: string): string {
    const base = `MCP_${slug(label).replaceAll("-", "_").toUpperCase()}`;
    let name = base;
    for (let number = 2; name in this.taken || name in this.values; number++) name = `${base}_${number}`;
    this.values[name] = secret;
    return name;
  }
}

/** What the gateway would redact from its logs, longest first. */
function secretsOf({
  command = "",
  args = [],
  env,
  url,
  openapi,
  headers,
  proxy,
  credentials,
}: ServerEntry): string[] {
  const secrets = new Secrets();
  const literalsOf = (text: string): string[] => text.split(VARIABLE).filter((_, index) => index % 2 === 0);
  const { clientSecret, privateKey } = (credentials ?? {}) as Record<string, unknown>;
  for (const [name, value] of [env, headers, { clientSecret, privateKey }].flatMap((each) =>
    Object.entries(each ?? {}),
  )) {
    if (typeof value === "string")
      for (const piece of literalsOf(value)) secrets.addNamed(name, [piece.trim()]);
  }
  const texts = [...command.split(/\s+/), ...args, url, openapi, proxy].filter(
    (text) => typeof text === "string",
  );
  // Whole, a URL can be parsed; in pieces, a variable's default is seen; in words, a shell's script is.
  secrets.addArguments(texts.map((text) => literalsOf(text).join("")));
  secrets.addArguments(texts.flatMap(literalsOf).flatMap((text) => text.split(/\s+/)));
  return secrets.list();
}

/** The format has no escapes, so each way to quote is tried against the parser that will read it. */
function quoted(value: string): string {
  const form = ["'", "`", '"', ""]
    .map((quote) => quote + value + quote)
    .find((text) => parseEnv(`NAME=${text}\n`).NAME === value);
  if (form !== undefined && !value.includes("\r")) return form;
  throw new Error(
    "one of its secrets cannot be written in an env file\n  fix: save that in a file of its own, and write ${file:path}",
  );
}
