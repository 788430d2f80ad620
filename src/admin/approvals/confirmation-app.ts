import express, { type Express } from "express";
import { APPROVALS_PATH, type CallApprovals } from "../../guards/approvals/call-approvals.js";
import { ownOriginOnly } from "../api/access.js";
import { BrowserSessions, type SessionOptions } from "../browser/sessions.js";
import { approvalsPage, assetRoutes } from "../console/routes.js";
import { approvalsApi } from "./routes.js";

type ConfirmationAppOptions = Omit<SessionOptions, "authenticator" | "isOpen"> & {
  readonly approvals: CallApprovals;
};

/** The page of one call and what it needs, for the caller who stands for everyone when there is no `auth`. */
export function confirmationApp(options: ConfirmationAppOptions): Express {
  const { approvals, baseUrl } = options;
  const nobody = { auth: (): undefined => undefined, authenticator: (): undefined => undefined };
  const sessions = new BrowserSessions({ ...options, ...nobody, isOpen: () => false });
  return express()
    .disable("x-powered-by")
    .set("env", "production")
    .use(ownOriginOnly(baseUrl), sessions.router, assetRoutes())
    .use(approvalsApi(approvals, { ...nobody, sessions, baseUrl }, false))
    .get(APPROVALS_PATH, (_request, response) => sessions.send(response, approvalsPage()));
}
