import { randomBytes } from "node:crypto";
import type { RequestContext } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import { LEGACY_VERSIONS, nameIn } from "../../protocol/mcp.js";
import { profileOf, TASKS, type Profile } from "../../protocol/profile.js";
import type { Sealer } from "../../store/sealer.js";

/** All that a session id says. */
export type Terms = readonly [id: string, version: string, profile: Profile, hostName: string | null];

export function termsOf(initializeParams: Json): Terms {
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

export function sealTerms(sealer: Sealer, arrival: RequestContext, terms: Terms): string {
  return sealer.seal(`session ${pathNameOf(arrival)}`, arrival.caller.id, terms);
}

/** `undefined` unless the id is this caller's, at this endpoint. */
export function openTerms(sealer: Sealer, arrival: RequestContext, sealedId: string): Terms | undefined {
  return sealer.open<Terms>(`session ${pathNameOf(arrival)}`, arrival.caller.id, sealedId);
}
