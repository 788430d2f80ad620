import { randomBytes } from "node:crypto";
import { DAY_MS } from "../../util/clock.js";
import type { SignIn } from "../server/sign-ins.js";
import type { PersonalKeysConfig } from "./config.js";

export const PERSONAL_KEY_PREFIX = "mfp_";
const PERSONAL_KEY = /^mfp_([\w-]{22}\.[\w-]{22})\.[\w-]{43}$/;

/** A personal key as it is stored. */
export interface PersonalKeyRecord extends SignIn {
  readonly kind: "key";
  readonly hash: string;
  /** That of its owner when it was made. */
  readonly proof: string;
  readonly view: string | undefined;
  readonly readOnly: boolean;
}

export function isPersonalKey(signIn: SignIn): signIn is PersonalKeyRecord {
  return signIn.kind === "key";
}

/** It holds its record's id, so that checking it takes one read. */
export function newPersonalKey(id: string): string {
  return `${PERSONAL_KEY_PREFIX}${id}.${randomBytes(32).toString("base64url")}`;
}

export function recordIdIn(key: string): string | undefined {
  return PERSONAL_KEY.exec(key)?.[1];
}

/** A lower `maxDays` shortens the keys that exist. */
export function endOf(record: PersonalKeyRecord, config: PersonalKeysConfig | undefined): number {
  return Math.min(record.expiresAt, record.createdAt + (config?.maxDays ?? Infinity) * DAY_MS);
}
