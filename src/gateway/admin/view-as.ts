import type { CatalogNote, ConfigSummary } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/errors.js";
import { withImpliedScopes } from "../../auth/oidc/claims.js";
import type { Config, ServerConfig } from "../../config/config.js";
import { suggestKey } from "../../config/reader/suggest.js";
import type { Who } from "../../policy/check-who.js";
import { localContext } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import type { Runtime } from "../runtime.js";

/** A caller who is all of `who`, or else the admin in a view. `undefined` if neither is asked. */
export function callerAs(
  config: Config,
  who: readonly Who[],
  view: string | undefined,
  admin: Caller,
): Caller | undefined {
  if (who.length === 0 && view === undefined) return undefined;
  if (view !== undefined && !config.views.some(({ name }) => name === view))
    throw new ApiError(400, `No view is named ${JSON.stringify(view)}`);
  return who.length > 0 ? simulatedCaller(who, config) : admin;
}

/** What may make the decisions for `who` differ from those for the person who is meant. */
export function doubtsAbout(who: readonly Who[], { access = [], guards }: Config): CatalogNote[] {
  const known = [...new Set([...access, ...guards].flatMap((each) => each.who))];
  const texts = who.flatMap((each) => {
    if (each.startsWith("key:") || known.includes(each)) return [];
    const likely =
      known.find((other) => other.toLowerCase() === each.toLowerCase()) ?? suggestKey(each, known);
    if (likely) return `No rule names ${each}. Did you mean ${likely}?`;
    return each.startsWith("group:") ? `No rule names ${each}, so it makes no difference.` : [];
  });
  const [user] = named("user", who);
  for (const kind of ["group", "scope"]) {
    if (user !== undefined && named(kind, who).length === 0 && named(kind, known).length > 0)
      texts.push(
        `This is ${user} with no ${kind}s, which come only with a token. Add theirs, as in "user:${user}, ${kind}:${named(kind, known)[0]}".`,
      );
  }
  return texts.map((text) => ({ text }));
}

/** Which of these servers need an account that the one key or user in `who` does not have. */
export async function missingAccounts(
  { generation, services }: Runtime,
  who: readonly Who[],
  servers: readonly ServerConfig[],
): Promise<CatalogNote[]> {
  const person = who.find((each) => /^(key|user):/.test(each));
  if (!person) return [];
  const caller = simulatedCaller(who, generation.config);
  const notes = servers.map(async (server): Promise<CatalogNote[]> => {
    const account = services.credentials.accountFor(server);
    if (!account || !generation.catalog.reaches(localContext(caller), server.name)) return [];
    const grant = await account.grantOf(caller.id);
    if (grant && !account.problemWith(grant)) return [];
    const proviso = person.startsWith("user:") && !grant ? ", if that is their token's subject" : "";
    return [{ text: `${person} has no working account on ${server.name}${proviso}. Its tools need one.` }];
  });
  return Promise.all(notes).then(
    (all) => all.flat(),
    () => [{ text: "The store is unavailable, so accounts are not known." }],
  );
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
