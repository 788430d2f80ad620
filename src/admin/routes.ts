import express, { type Express, type Router } from "express";
import { METADATA_PATH, resourceMetadata, type HostIssuer } from "../auth/authenticator.js";

const ENDPOINT = /^\/mcp(?:\/[^/]+)?$/;

export interface AdminRoutesOptions {
  isReady(): boolean;
  issuer(): HostIssuer | undefined;
  baseUrl(): string;
  readonly pages: readonly Router[];
}

/** Everything but `/mcp`. Health says nothing of upstreams: one that is down is no reason to restart this. */
export function createAdminRoutes(options: AdminRoutesOptions): Express {
  const app = express().disable("x-powered-by").disable("etag").set("env", "production");
  app.get("/healthz", (_request, response) => void response.json({ status: "ok" }));
  app.get("/readyz", (_request, response) => {
    if (options.isReady()) response.json({ status: "ok" });
    else response.status(503).json({ status: "stopping" });
  });
  // Any name is answered alike, so that nobody learns which servers there are before signing in.
  app.get(`${METADATA_PATH}{/*rest}`, (request, response, next) => {
    const issuer = options.issuer();
    const endpoint = endpointIn(request.path.slice(METADATA_PATH.length), options.baseUrl());
    if (issuer && endpoint) response.json(resourceMetadata(issuer, options.baseUrl() + endpoint));
    else next();
  });
  for (const router of options.pages) app.use(router);
  app.use(
    (_request, response) => void response.status(404).json({ error: "Not found. MCP is served at /mcp" }),
  );
  return app;
}

/** RFC 9728 puts the path of the gateway's URL before the endpoint's. MCP lets the root stand for `/mcp`. */
function endpointIn(suffix: string, baseUrl: string): string | undefined {
  const path = suffix.replace(/\/$/, "") || "/mcp";
  const { pathname } = new URL(baseUrl);
  const readings = path.startsWith(`${pathname}/`) ? [path.slice(pathname.length), path] : [path];
  return readings.find((reading) => ENDPOINT.test(reading));
}
