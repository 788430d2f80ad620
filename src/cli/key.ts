import { randomBytes } from "node:crypto";
import { type Command, InvalidArgumentError } from "commander";
import { KEY_PREFIX } from "../auth/authenticator.js";
import { EXPIRY_FORMS, parseExpiry } from "../auth/key-expiry.js";
import { DAY_MS, systemClock } from "../util/clock.js";
import { hashKey } from "../auth/key-hash.js";
import { collect, print } from "./output.js";

interface KeyOptions {
  readonly group?: readonly string[];
  readonly expires?: string;
  readonly json?: boolean;
}

const KEY_BYTES = 32;

export function addKeyCommand(program: Command): void {
  program
    .command("key")
    .description("make an API key, and print it with its entry for the config")
    .argument("<name>", "the caller's name, as in key:<name>", parseName)
    .option(
      "--group <name>",
      "a group that the caller is in; may be repeated",
      (name: string, earlier: string[] | undefined) => collect(parseName(name), earlier),
    )
    .option(
      "--expires <when>",
      "when it stops working: a date, a time, or days from now such as 90d",
      parseExpires,
    )
    .option("--json", 'print { "key", "entry" } as JSON')
    .action((name: string, options: KeyOptions) => printKey(name, options));
}

/** The config would read `$` as a variable, and no rule could name something with a `*`. */
function parseName(text: string): string {
  if (text !== "" && text === text.trim() && !/[*$\p{Cc}]/u.test(text)) return text;
  throw new InvalidArgumentError("It must not be empty, hold * or $, or start or end with a space.");
}

function parseExpires(text: string): string {
  const now = systemClock.now();
  const days = /^([1-9]\d{0,3})d$/.exec(text)?.[1];
  if (days) return new Date(now + Number(days) * DAY_MS).toISOString().replace(/\.\d+/, "");
  const expiresAt = parseExpiry(text);
  if (expiresAt === undefined)
    throw new InvalidArgumentError(`It must be days such as 90d, ${EXPIRY_FORMS}.`);
  if (expiresAt <= now) throw new InvalidArgumentError("That time has passed.");
  return text;
}

async function printKey(name: string, { group: groups, expires, json }: KeyOptions): Promise<void> {
  const key = KEY_PREFIX + randomBytes(KEY_BYTES).toString("base64url");
  const entry = { name, hash: hashKey(key), groups, expires };
  const text = json
    ? JSON.stringify({ key, entry })
    : `The key, which is shown only this once:\n\n  ${key}\n\n` +
      `Add this to "keys" in the config's "auth":\n\n  ${JSON.stringify(entry)}`;
  await print(process.stdout, text);
}
