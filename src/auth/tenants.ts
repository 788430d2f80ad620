const PLACEHOLDER = "{tenantid}";
const MANY_TENANTS = /^(https?:\/\/[^/]+\/)(?:common|organizations)(?=\/|$)/;
const GUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/;

/**
 * Entra ID's `/common` and `/organizations` stand for all of its tenants, and their metadata's issuer is a
 * template. This gives that template, or undefined for any other issuer.
 */
export function tenantTemplateOf(issuer: string): string | undefined {
  return MANY_TENANTS.test(issuer) ? issuer.replace(MANY_TENANTS, `$1${PLACEHOLDER}`) : undefined;
}

/** Whether `issuer` is one of the tenants that `shared` stands for. */
export function isTenantOf(shared: string, issuer: string): boolean {
  return !issuer.includes(PLACEHOLDER) && issuer.replace(GUID, PLACEHOLDER) === tenantTemplateOf(shared);
}
