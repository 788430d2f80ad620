import { Router, type Express } from "express";
import { accountRoutes } from "../admin/accounts/routes.js";
import type { DirectoryOptions } from "../admin/accounts/directory.js";
import { isAdmin, ownOriginOnly } from "../admin/api/access.js";
import { apiRoutes } from "../admin/api/routes.js";
import { approvalsApi } from "../admin/approvals/routes.js";
import { BrowserSessions } from "../admin/browser/sessions.js";
import { signInRoutes } from "../admin/browser/sign-in.js";
import { accountFrame, consoleRoutes, type ConsoleOptions } from "../admin/console/routes.js";
import { metricsRoutes } from "../admin/metrics.js";
import { oauthServerRoutes } from "../admin/oauth/routes.js";
import { createAdminRoutes } from "../admin/routes.js";
import { SignInDirectory } from "../admin/sign-ins/directory.js";
import { signInPages } from "../admin/sign-ins/routes.js";
import { usageApi } from "../admin/usage/routes.js";
import { hostIssuerOf } from "../auth/authenticator.js";
import { asksPerson } from "../guards/approvals/progress.js";
import { localContext } from "../protocol/call.js";
import { administrationOf } from "./admin/administration.js";
import type { Controls } from "./admin/controls.js";
import type { Runtime } from "./runtime.js";
import { statusOf } from "./status.js";
import { refusesToken } from "./token-check.js";

/** Everything that is served beside `/mcp`. */
export function createPages(runtime: Runtime, controls: Controls): Express {
  const { services } = runtime;
  const { activity, baseUrl, credentials, log } = services;
  const sessions = new BrowserSessions({
    ...services,
    authenticator: () => runtime.generation.authenticator,
    isOpen: () => runtime.generation.config.auth === "none",
  });
  const people: DirectoryOptions = {
    credentials,
    servers: () => runtime.generation.config.servers,
    mayUse: (caller, server) => runtime.generation.catalog.reaches(localContext(caller), server),
  };
  const consoleOptions: ConsoleOptions = {
    ...people,
    sessions,
    baseUrl,
    isAdmin: (caller) => isAdmin(caller, runtime.generation.config.auth),
    hasApprovals: () => runtime.generation.config.guards.some(asksPerson),
    viewsOf: (caller) =>
      runtime.generation.config.views
        .map(({ name }) => name)
        .filter(
          (view) =>
            runtime.generation.catalog.serverCatalogsFor({ ...localContext(caller), view }).length > 0,
        ),
  };
  const accounts = accountRoutes({
    ...people,
    sessions,
    log,
    frameFor: (caller) => accountFrame(consoleOptions, caller),
    refusesToken: (server, caller, credential) => refusesToken(runtime, server, caller, credential),
  });
  const metrics = metricsRoutes({
    auth: () => runtime.generation.config.auth,
    identify: (request, response) => runtime.generation.requestGuard.identify(request, response),
    status: () => statusOf(runtime),
  });
  const access = {
    sessions,
    baseUrl,
    auth: () => runtime.generation.config.auth,
    authenticator: () => runtime.generation.authenticator,
  };
  const oauthServer = oauthServerRoutes({ ...services, ...access, audit: () => runtime.generation.audit });
  const directory = new SignInDirectory({ ...services, ...access });
  const signIns = signInPages({
    ...services,
    ...consoleOptions,
    directory,
    hasOauthServer: () => access.authenticator()?.gatewayTokens !== undefined,
    personalKeys() {
      const auth = access.auth();
      return typeof auth === "object" ? auth.personalKeys : undefined;
    },
  });
  const guard = Router().use("/admin", ownOriginOnly(baseUrl));
  const api = Router().use(
    "/admin/api",
    apiRoutes(administrationOf(runtime, controls), directory, access, log),
  );
  return createAdminRoutes({
    isReady: () => !activity.isDraining,
    issuer: () => hostIssuerOf(access.auth(), baseUrl()),
    baseUrl,
    pages: [
      metrics,
      guard,
      sessions.router,
      oauthServer,
      signInRoutes(sessions, services.signIns.people),
      approvalsApi(services.approvals, access, true),
      usageApi(services, access),
      api,
      accounts,
      signIns,
      consoleRoutes(consoleOptions),
    ],
  });
}
