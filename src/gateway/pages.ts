import { Router, type Express } from "express";
import { accountRoutes, type AccountRoutesOptions } from "../admin/accounts/routes.js";
import { isAdmin, ownOriginOnly } from "../admin/api/access.js";
import { apiRoutes } from "../admin/api/routes.js";
import { BrowserSessions } from "../admin/browser/sessions.js";
import { consoleRoutes } from "../admin/console/routes.js";
import { metricsRoutes } from "../admin/metrics.js";
import { createAdminRoutes } from "../admin/routes.js";
import { localContext } from "../protocol/call.js";
import { administrationOf } from "./admin/administration.js";
import type { Controls } from "./admin/controls.js";
import type { Core } from "./core.js";
import { statusOf } from "./status.js";

/** Everything that is served beside `/mcp`. */
export function createPages(core: Core, controls: Controls): Express {
  const { services } = core;
  const { activity, baseUrl, credentials, log } = services;
  const sessions = new BrowserSessions({
    ...services,
    authenticator: () => core.generation.authenticator,
    isOpen: () => core.generation.config.auth === "none",
  });
  const people: AccountRoutesOptions = {
    credentials,
    sessions,
    log,
    servers: () => core.generation.config.servers,
    mayUse: (caller, server) => core.generation.catalog.reaches(localContext(caller), server),
  };
  const accounts = accountRoutes(people);
  const consolePages = consoleRoutes({
    ...people,
    baseUrl,
    isAdmin: (caller) => isAdmin(caller, core.generation.config.auth),
    viewsOf: (caller) =>
      core.generation.config.views
        .map(({ name }) => name)
        .filter(
          (view) => core.generation.catalog.serverCatalogsFor({ ...localContext(caller), view }).length > 0,
        ),
  });
  const metrics = metricsRoutes({
    auth: () => core.generation.config.auth,
    identify: (request, response) => core.generation.requestGuard.identify(request, response, "/mcp"),
    status: () => statusOf(core),
  });
  const access = {
    sessions,
    baseUrl,
    auth: () => core.generation.config.auth,
    authenticator: () => core.generation.authenticator,
  };
  const guard = Router().use("/admin", ownOriginOnly(baseUrl));
  const api = Router().use("/admin/api", apiRoutes(administrationOf(core, controls), access, log));
  return createAdminRoutes({
    isReady: () => !activity.isDraining,
    oidc: () => core.oidc,
    baseUrl,
    pages: [metrics, guard, sessions.router, api, accounts, consolePages],
  });
}
