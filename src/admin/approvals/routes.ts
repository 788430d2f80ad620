import { Router } from "express";
import type { CallApprovals } from "../../guards/approvals/call-approvals.js";
import type { Caller } from "../../protocol/caller.js";
import type { AdminAccess } from "../api/access.js";
import { checked } from "../api/errors.js";
import { ANSWER } from "../api/requests.js";
import { admitting, answerErrors } from "../api/routes.js";
import { ApprovalDirectory } from "./directory.js";

/** The part of the API that is not for admins alone. Mount at the root, after the sessions and `ownOriginOnly`. */
export function approvalsApi(approvals: CallApprovals, access: AdminAccess, hasList: boolean): Router {
  const directory = new ApprovalDirectory(approvals);
  const router = Router().use(admitting(access, false));
  if (hasList)
    router.get("/", async (_request, response) => {
      response.json(await directory.list(response.locals.caller as Caller));
    });
  router.get("/:id", async ({ params }, response) => {
    response.json(await directory.details(params.id, response.locals.caller as Caller));
  });
  for (const word of ["allow", "deny"])
    router.post(`/:id/${word}`, async ({ params, body, socket }, response) => {
      const by = response.locals.caller as Caller;
      const answer = { ...checked(ANSWER, body), isYes: word === "allow", by, address: socket.remoteAddress };
      response.json(await directory.answer(params.id, answer));
    });
  return Router().use("/admin/api/approvals", router, answerErrors(approvals.options.log));
}
