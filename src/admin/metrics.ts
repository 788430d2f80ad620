import { Router, type Request, type Response } from "express";
import { challenge } from "../auth/authenticator.js";
import type { Config } from "../config/config.js";
import { matchesWho } from "../policy/who.js";
import type { Caller } from "../protocol/caller.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Status } from "../telemetry/status.js";

export interface MetricsRoutesOptions {
  auth(): Config["auth"];
  /** `undefined` if the request has been refused. */
  identify(request: Request, response: Response): Caller | undefined | Promise<Caller | undefined>;
  status(): Status;
}

export function metricsRoutes(options: MetricsRoutesOptions): Router {
  // Loaded at the first scrape: prom-client's monitors of the process run for ever once started.
  let loading: Promise<Metrics> | undefined;

  async function scrape(request: Request, response: Response): Promise<void> {
    const auth = options.auth();
    // The metrics name every server, and nothing would tell a monitor from anyone else.
    if (auth === "none")
      return void response.status(404).json({ error: '/metrics is off while "auth" is "none"' });
    const caller = await options.identify(request, response);
    if (!caller) return;
    response.locals.caller = caller;
    if (auth && !matchesWho([...auth.admins, ...auth.monitors], caller)) {
      response.setHeader("www-authenticate", challenge({ error: "insufficient_scope" }));
      return void response.status(403).json({ error: "/metrics is for auth.admins and auth.monitors" });
    }
    const metrics = await (loading ??= import("../telemetry/metrics.js").then(
      (loaded) => new loaded.Metrics(),
    ));
    const text = await metrics.render(options.status());
    response.writeHead(200, { "content-type": metrics.contentType, "cache-control": "no-store" }).end(text);
  }

  return Router().get("/metrics", (request, response, next) => void scrape(request, response).catch(next));
}
