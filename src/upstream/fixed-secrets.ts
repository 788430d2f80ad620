import type { ServerConfig } from "../config/config.js";
import { Secrets } from "../config/reader/secrets.js";

/** A shorter one is likely to be an ordinary word too, and hiding it would garble errors. */
const MIN_LENGTH = 8;
export const MIN_TOKEN_LENGTH = 16;
/** As in DATABASE_ID or --data-dir. Such a value looks generated, but is of no use to results once hidden. */
const NAMES_A_THING = /^(?!.*(?:secret|session|token)).*(?:[_-]ids?|dir|path|file|home|root)$/i;

/** As in API_KEYS=a,b. */
const NAMES_SECRETS = /^[\w-]*(?:keys|tokens|secrets|credentials|pwd)=(?![/.~])/i;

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
  const values = withoutNamesOfThings(givenValues);
  const named = [
    ...secretsIn(values),
    ...values.filter((value) => NAMES_SECRETS.test(value)).flatMap(fieldsOf),
  ];
  const tokens = [
    ...[...named, ...named.flatMap(fieldsOf)].filter(looksGenerated),
    ...values
      .filter((value) => /^[\w-]+=/.test(value))
      .flatMap(fieldsOf)
      .filter(looksRandom),
  ];
  return {
    all: [...new Set([...secretsIn(givenValues), ...tokens])],
    inResults: hasAuth ? [...new Set(tokens)] : undefined,
  };
}

/** The values in a list or a connection string, such as `a,b` or `Server=db;Pwd=x`. */
function fieldsOf(text: string): string[] {
  return text.split(/[\s,;]+/).map((field) => field.replace(/^(?:[\w-]+=(?=[^=]))+/, ""));
}

function withoutNamesOfThings(args: readonly string[]): string[] {
  return args.filter((arg, index) => {
    const name = /^([\w-]+)=/.exec(arg)?.[1] ?? /^-[\w-]+$/.exec(args[index - 1] ?? "")?.[0] ?? "";
    return arg.includes("://") || !NAMES_A_THING.test(name);
  });
}

/** Words and phrases seldom go from letters to digits or to capitals. Random text does so all the time. */
function changesIn(text: string): number {
  return text.match(/[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])/g)?.length ?? 0;
}

function looksGenerated(secret: string): boolean {
  if (secret.length < MIN_TOKEN_LENGTH) return false;
  const isUnbroken = (run: string): boolean => run.length >= (/\d/.test(run) ? MIN_TOKEN_LENGTH : 20);
  return changesIn(secret) >= 3 || secret.split(/[^A-Za-z\d]/).some(isUnbroken);
}

/** A stricter test, for a value whose name does not say that it is secret. It may be a path or a host's name. */
function looksRandom(value: string): boolean {
  const isPathOrUrl = /^(?:[/.~]|\w:\\)|:\/\//.test(value);
  const isMixed = /[a-z]/.test(value) && /[A-Z]/.test(value) && /\d/.test(value);
  return value.length >= MIN_TOKEN_LENGTH && !isPathOrUrl && isMixed && changesIn(value) >= 5;
}
