import type { ConfigSummary } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/errors.js";
import { withImpliedScopes } from "../../auth/oidc/claims.js";
import type { Config } from "../../config/config.js";
import type { Who } from "../../policy/check-who.js";
import type { Scope } from "../../policy/scope.js";
import type { Caller } from "../../protocol/caller.js";
import type { ConfigGeneration } from "../config-generation.js";

/** The rights of a caller who is all of `who`, or else the admin's own in a view. `undefined` if neither is asked. */
export function scopeAs(
  { config, catalog }: ConfigGeneration,
  who: readonly Who[],
  view: string | undefined,
  admin: Caller,
): Scope | undefined {
  if (who.length === 0 && view === undefined) return undefined;
  if (view !== undefined && !config.views.some(({ name }) => name === view))
    throw new ApiError(400, `No view is named ${JSON.stringify(view)}`);
  return catalog.policy.scopeFor(who.length > 0 ? simulatedCaller(who, config) : admin, view);
}

export function choicesIn(config: Config): Pick<ConfigSummary, "views" | "keys" | "groups"> {
  const { auth, access = [], views } = config;
  const { keys = [], admins = [] } = typeof auth === "object" ? auth : {};
  const mentioned = named("group", [...admins, ...access.flatMap(({ who }) => who)]);
  return {
    views: views.map(({ name }) => name),
    keys: keys.map(({ name }) => name),
    groups: [...new Set([...keys.flatMap(({ groups }) => groups), ...mentioned])].sort(),
  };
}

export function simulatedCaller(who: readonly Who[], { auth }: Config): Caller {
  const [keyNames, users] = [named("key", who), named("user", who)];
  const oidc = typeof auth === "object" ? auth.oidc : undefined;
  const scopes = withImpliedScopes(named("scope", who), oidc?.scopeHierarchies);
  if (keyNames.length + users.length > 1) throw new ApiError(400, "A caller is one key or one user");
  const key = typeof auth === "object" ? auth.keys.find(({ name }) => name === keyNames[0]) : undefined;
  if (keyNames.length > 0 && !key) throw new ApiError(400, `No key is named ${JSON.stringify(keyNames[0])}`);
  const [subject = ""] = users;
  return {
    id: key ? `key:${key.name}` : `user:${oidc?.issuer} ${subject}`,
    groups: [...(key?.groups ?? []), ...named("group", who)],
    authenticated: true,
    user: { subject, name: subject, scopes, token: undefined, expiresAt: Infinity },
  };
}

function named(kind: string, who: readonly Who[]): string[] {
  return who.flatMap((each) => (each.startsWith(`${kind}:`) ? each.slice(kind.length + 1) : []));
}
