import type { ServerConfig } from "../config/config.js";
import { Secrets } from "../config/reader/secrets.js";

/** A shorter one is likely to be an ordinary word too, and hiding it would garble errors. */
const MIN_LENGTH = 8;
export const MIN_TOKEN_LENGTH = 16;
/** As in DATABASE_ID or --data-dir. Such a value looks generated, but is of no use to results once hidden. */
const NAMES_A_THING = /^(?!.*(?:secret|session|token)).*(?:[_-]ids?|dir|path|file|home|root)$/i;

export interface FixedSecrets {
  /** To hide in errors and logs. */
  readonly all: readonly string[];
  /** Those to hide in results too. Absent without `auth`, where the one caller owns them. */
  readonly inResults: readonly string[] | undefined;
}

/**
 * The secrets that a server's entry gives it. Values are judged as arguments are, by their name or their look,
 * because a model needs the rest, such as a region or a database's name, to make sense of an error.
 */
export function fixedSecretsOf({ transport, hasAuth }: ServerConfig): FixedSecrets {
  const { givenValues, endpoint } = transport;
  const secretsIn = (args: readonly string[]): string[] => {
    const secrets = new Secrets();
    secrets.addArguments(args);
    if (endpoint) secrets.addUrl(endpoint.url);
    return secrets.list().filter((secret) => secret.length >= MIN_LENGTH);
  };
  const inResults = hasAuth ? secretsIn(withoutNamesOfThings(givenValues)).filter(looksGenerated) : undefined;
  return { all: secretsIn(givenValues), inResults };
}

function withoutNamesOfThings(args: readonly string[]): string[] {
  return args.filter((arg, index) => {
    const name = /^([\w-]+)=/.exec(arg)?.[1] ?? /^-[\w-]+$/.exec(args[index - 1] ?? "")?.[0] ?? "";
    return arg.includes("://") || !NAMES_A_THING.test(name);
  });
}

/** Words and phrases seldom go from letters to digits or to capitals. Random text does so all the time. */
function looksGenerated(secret: string): boolean {
  if (secret.length < MIN_TOKEN_LENGTH) return false;
  const changes = secret.match(/[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])/g) ?? [];
  const isUnbroken = (run: string): boolean => run.length >= (/\d/.test(run) ? MIN_TOKEN_LENGTH : 20);
  return changes.length >= 3 || secret.split(/[^A-Za-z\d]/).some(isUnbroken);
}
