import { hash } from "node:crypto";
import type { NetworkSettings } from "../../net/config.js";
import type { Fetch, AddressRules } from "../../net/fetch.js";
import type { Clock } from "../../util/clock.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";
import type { OidcConfig } from "../oidc/config.js";
import type { People } from "../server/people.js";
import type { WorkTracker } from "../work-tracker.js";

/** What credentials need from the rest of the gateway. */
export interface CredentialContext {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly log: Log;
  readonly activity: WorkTracker;
  readonly fetchFor: (settings: NetworkSettings & AddressRules) => Fetch;
  /** The gateway's public URL, with no final slash. */
  readonly baseUrl: () => string;
  readonly oidc: () => OidcConfig | undefined;
  /** Those who have signed in at the gateway. */
  readonly people?: () => People;
  /** Called on every replica when a caller connects, replaces or loses an account. */
  readonly changed: (server: string, callerId: string) => void;
}

/** How many callers each cache remembers. */
export const MAX_CALLERS = 10_000;
/** How long a renewal that failed, or did not help, is left before the next. */
export const RENEWAL_PAUSE_MS = 5_000;

/** A short name for some values, safe in a store's key. */
export function digest(...parts: unknown[]): string {
  return hash("sha256", JSON.stringify(parts), "base64url");
}
