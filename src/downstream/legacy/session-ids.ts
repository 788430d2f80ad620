import { randomBytes } from "node:crypto";
import type { RequestContext } from "../../protocol/call.js";
import { recipientIdOf } from "../../protocol/caller.js";
import { Json } from "../../json/json.js";
import { LEGACY_VERSIONS, nameIn } from "../../protocol/mcp.js";
import { profileOf, TASKS, type Profile } from "../../protocol/profile.js";
import type { Sealer } from "../../store/sealer.js";

/** All that a session id says. */
export type SessionClaims = readonly [id: string, version: string, profile: Profile, hostName: string | null];

export function claimsOf(initializeParams: Json): SessionClaims {
  const asked = initializeParams.get("protocolVersion")?.string ?? "";
  return [
    randomBytes(12).toString("base64url"),
    LEGACY_VERSIONS.includes(asked) ? asked : LEGACY_VERSIONS[0]!,
    profileOf(initializeParams.get("capabilities") ?? Json.EMPTY) & ~TASKS,
    nameIn(initializeParams.get("clientInfo")) ?? null,
  ];
}

export function pathNameOf({ endpoint, view }: RequestContext): string {
  return endpoint ?? view ?? "";
}

export function sealSessionId(sealer: Sealer, context: RequestContext, claims: SessionClaims): string {
  return sealer.seal(`session ${pathNameOf(context)}`, recipientIdOf(context.caller), claims);
}

/** `undefined` unless the id is this caller's, at this endpoint. */
export function openSessionId(
  sealer: Sealer,
  context: RequestContext,
  sealedId: string,
): SessionClaims | undefined {
  return sealer.open<SessionClaims>(
    `session ${pathNameOf(context)}`,
    recipientIdOf(context.caller),
    sealedId,
  );
}
