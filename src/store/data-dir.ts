import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { ownPath } from "../util/own-entries.js";

const SECRET_BYTES = 32;
export const SECRET_FORMAT = /^[\da-f]{64}$/;

export function secretFileIn(dataDir: string): string {
  return ownPath(dataDir, "secret");
}

/** Undefined if there is none. It creates nothing. */
export function generatedSecretIn(dataDir: string): string | undefined {
  return existsSync(secretFileIn(dataDir)) ? openDataDir(dataDir).secret : undefined;
}

/** Creates the folder and its secret on first use. A folder that exists keeps the mode its owner gave it. */
export function openDataDir(path: string): { secret: string } {
  const file = secretFileIn(path);
  let secret: string;
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    if (!existsSync(file)) createSecret(file);
    secret = readFileSync(file, "utf8").trim();
  } catch (cause) {
    throw new Error(
      `cannot use the data folder ${path}: ${(cause as Error).message}\n` +
        `  fix: let this user read and write it, or set "dataDir" to another folder`,
      { cause },
    );
  }
  if (!SECRET_FORMAT.test(secret)) {
    throw new Error(
      `the secret in ${file} is damaged\n` +
        "  fix: restore the file, or delete it to get a new secret, which ends every host's session",
    );
  }
  return { secret };
}

/** The file appears whole or not at all. Unlike a rename, a link never replaces another process's secret. */
export function createSecret(file: string, secret = randomBytes(SECRET_BYTES).toString("hex")): void {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, `${secret}\n`, { mode: 0o600, flush: true });
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}
