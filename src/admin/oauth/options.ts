import type { Request } from "express";
import type { AuthSetting } from "../../auth/config.js";
import { ProviderUnavailable } from "../../auth/rejection.js";
import { OAuthRequestError } from "../../auth/server/errors.js";
import type { HostSignInsOptions } from "../../auth/server/host-sign-ins.js";
import type { WorkTracker } from "../../auth/work-tracker.js";
import type { Outbound } from "../../net/outbound.js";
import { StoreUnavailable } from "../../store/store.js";
import { UNKNOWN_CALLER, type Audit, type AuditEntry } from "../../telemetry/audit.js";
import type { Log } from "../../telemetry/log.js";
import { newTraceId } from "../../telemetry/trace-context.js";
import type { BrowserSessions } from "../browser/sessions.js";

export const AUTHORIZE_PATH = "/oauth/authorize";

export interface OAuthServerOptions extends HostSignInsOptions {
  readonly sessions: BrowserSessions;
  readonly activity: WorkTracker;
  readonly outbound: Outbound;
  readonly log: Log;
  readonly auth: () => AuthSetting;
  readonly baseUrl: () => string;
  readonly audit: () => Audit | undefined;
}

export function takesDocuments(options: OAuthServerOptions): boolean {
  const auth = options.auth();
  return typeof auth === "object" && auth.oauthServer?.metadataDocuments === true;
}

/** For what anyone can do as often as they like, so the trail counts its repeats. */
export function auditStranger(
  { audit, clock }: OAuthServerOptions,
  { socket }: Request,
  event: Pick<AuditEntry, "method" | "decision" | "outcome" | "host">,
): void {
  audit()?.recordUnidentified({
    ...event,
    time: clock.now(),
    caller: UNKNOWN_CALLER,
    address: socket.remoteAddress,
    durationMs: 0,
    traceId: newTraceId(),
  });
}

/** What to tell a host. An outage is never `invalid_grant`, which would make it drop its tokens. */
export function refusalFor(error: unknown, log: Log): OAuthRequestError {
  if (error instanceof OAuthRequestError) return error;
  if (error instanceof ProviderUnavailable)
    return new OAuthRequestError(
      "temporarily_unavailable",
      "The identity provider cannot be asked now. Try again shortly",
    );
  // Express's body readers give their errors a status.
  if (((error as { status?: number }).status ?? 500) < 500)
    return new OAuthRequestError("invalid_request", "The request's body is too large or cannot be read");
  if (!(error instanceof StoreUnavailable))
    log.error("A host's sign-in failed inside the gateway", { error });
  return new OAuthRequestError(
    "temporarily_unavailable",
    "Signing in is not possible at the moment. Try again shortly",
  );
}
