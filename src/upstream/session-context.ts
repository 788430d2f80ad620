import type { Owner } from "../protocol/notice.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import type { AdapterSetup } from "./adapter.js";
import type { OpenConnection } from "./connection-opener.js";
import type { SessionQuota } from "./connection-quota.js";
import type { Detected } from "./handshake.js";
import type { ProcessLock } from "./process-lock.js";
import type { SessionCredentials } from "./session-credentials.js";
import type { UpstreamListener } from "./upstream.js";

/** What the sessions with one server share. */
export interface SessionContext extends Omit<AdapterSetup, "profile" | "events"> {
  readonly log: Log;
  readonly detected: Detected;
  readonly listener: UpstreamListener;
  /** What a session counts against while it is open. */
  readonly quota: SessionQuota;
  readonly isPersonal: boolean;
  readonly startsProcess: boolean;
  readonly openConnection: OpenConnection;
}

export interface SessionRole {
  /** Absent if what arrives on the session concerns everyone. */
  readonly owner: Owner | undefined;
  readonly profile: Profile;
  /** Whether it is for the legacy side of a server of both eras. */
  readonly prefersLegacy: boolean;
  readonly credentials: SessionCredentials;
  readonly lock: ProcessLock | undefined;
}

export function closedFailure(): Failure {
  return failure("shutting_down", "the connection to it was closed");
}
