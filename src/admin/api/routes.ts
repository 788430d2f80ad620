import express, {
  Router,
  type ErrorRequestHandler,
  type Request,
  type RequestHandler,
  type Response,
} from "express";
import { namespaceOf } from "../../config/reader/slug.js";
import type { Caller } from "../../protocol/caller.js";
import { Cancellation } from "../../protocol/cancellation.js";
import type { Log } from "../../telemetry/log.js";
import type { SignInDirectory } from "../sign-ins/directory.js";
import { senderOf, type AdminAccess } from "./access.js";
import type * as api from "./contract.js";
import { checked, ApiError } from "./errors.js";
import * as requests from "./requests.js";

const MAX_BODY = "4mb";

/** What the API needs of the gateway. Each may throw an `ApiError`. */
export interface Administration {
  status(): Promise<api.StatusResponse>;
  traffic(): Promise<api.Traffic>;
  config(): api.ConfigSummary;
  serverLog(server: string): Promise<api.ServerLog>;
  calls(query: requests.CallsQuery): Promise<api.CallsResponse>;
  catalog(query: requests.CatalogQuery, admin: Caller): Promise<api.CatalogResponse>;
  definition(query: requests.DefinitionQuery, admin: Caller): Promise<api.Definition>;
  changes(query: requests.ChangesQuery): Promise<api.Changes>;
  call(request: api.CallRequest, admin: Caller, cancellation: Cancellation): Promise<api.CallResponse>;
  act(action: api.ServerAction, server: string, admin: Caller): Promise<api.ActionResponse>;
  homes(): Promise<api.HomesResponse>;
  removeHome(removal: api.HomeRemoval, admin: Caller): Promise<api.ActionResponse>;
  reload(admin: Caller): Promise<api.ActionResponse>;
  approve(approval: api.Approval, admin: Caller): Promise<api.Approved>;
  withdraw(approval: api.Approval, admin: Caller): Promise<api.Withdrawn>;
}

type ApiHandler = (request: Request, admin: Caller, response: Response) => object | Promise<object>;

/** Mount it at `/admin/api`, after the browser sessions and `ownOriginOnly`. */
export function apiRoutes(
  gateway: Administration,
  signIns: SignInDirectory,
  access: AdminAccess,
  log: Log,
): Router {
  const router = Router().use(admitting(access, true));

  const on = (method: "get" | "post", path: string, answer: ApiHandler): void =>
    void router[method](path, async (request, response) => {
      response.json(await answer(request, response.locals.caller as Caller, response));
    });
  on("get", "/status", () => gateway.status());
  on("get", "/traffic", () => gateway.traffic());
  on("get", "/config", () => gateway.config());
  on("get", "/namespace", ({ query }) => ({ name: namespaceOf(checked(requests.NAMESPACE, query).key) }));
  on("get", "/servers/:name/log", ({ params }) => gateway.serverLog(params.name as string));
  on("get", "/calls", ({ query }) => gateway.calls(checked(requests.CALLS, query)));
  on("get", "/catalog", ({ query }, admin) => gateway.catalog(checked(requests.CATALOG, query), admin));
  on("get", "/definition", ({ query }, admin) =>
    gateway.definition(checked(requests.DEFINITION, query), admin),
  );
  on("get", "/changes", ({ query }) => gateway.changes(checked(requests.CHANGES, query)));
  on("post", "/call", ({ body }, admin, response) => {
    const cancellation = new Cancellation();
    response.on("close", () => response.writableEnded || cancellation.cancel("host"));
    return gateway.call(checked(requests.CALL, body), admin, cancellation);
  });
  for (const action of ["refresh", "restart", "reset"] as const)
    on("post", `/servers/:name/${action}`, ({ params }, admin) =>
      gateway.act(action, params.name as string, admin),
    );
  on("get", "/homes", () => gateway.homes());
  on("post", "/homes/remove", ({ body }, admin) =>
    gateway.removeHome(checked(requests.HOME_REMOVAL, body), admin),
  );
  on("post", "/reload", (_request, admin) => gateway.reload(admin));
  on("post", "/approve", ({ body }, admin) => gateway.approve(checked(requests.APPROVAL, body), admin));
  on("post", "/withdraw", ({ body }, admin) => gateway.withdraw(checked(requests.APPROVAL, body), admin));
  on("get", "/sign-ins", ({ query }) => signIns.list(checked(requests.SIGN_INS, query)));
  on("post", "/sign-ins/end", ({ body, socket }, caller) =>
    signIns.end(checked(requests.END_SIGN_IN, body).id, { caller, address: socket.remoteAddress }),
  );
  on("post", "/sign-ins/end-all", ({ body, socket }, caller) =>
    signIns.endAll(checked(requests.END_PERSON, body).person, { caller, address: socket.remoteAddress }),
  );

  router.use((_request, _response, next) => next(new ApiError(404, "The admin API has no such path")));
  return router.use(answerErrors(log));
}

/** Puts the sender in `response.locals.caller`, and reads the body. */
export function admitting(access: AdminAccess, isForAdmins: boolean): RequestHandler[] {
  return [
    async (request, response, next) => {
      response.set({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
      response.locals.caller = await senderOf(request, response, access, isForAdmins);
      next();
    },
    express.json({ limit: MAX_BODY }),
  ];
}

/** Express's own errors have a `status` too, as for a body that is not JSON. */
export function answerErrors(log: Log): ErrorRequestHandler {
  return (error: Error & { status?: number }, request, response, _next) => {
    const { status = 500, message } = error;
    if (status === 500) log.error("the admin API failed", { path: request.path, error });
    const unreadable =
      status === 413 ? `The body is over ${MAX_BODY}` : "The path or the body cannot be read";
    const other = status === 500 ? "The gateway failed; its log says why" : unreadable;
    response.status(status).json({ error: error instanceof ApiError ? message : other });
  };
}
