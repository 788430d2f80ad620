import type { Approval, Approved, Changes, Withdrawn } from "../../admin/api/contract.js";
import { ApiError } from "../../admin/api/errors.js";
import type { ChangesQuery } from "../../admin/api/requests.js";
import type { DefinitionChange } from "../../catalog/definition-change.js";
import { withWords } from "../../pins/word-diff.js";
import { TOOLS } from "../../protocol/mcp.js";
import { StoreUnavailable } from "../../store/store.js";
import type { Runtime } from "../runtime.js";
import { serverNamed } from "./server-named.js";

export async function changesPage(
  runtime: Runtime,
  { server, state, offset, limit }: ChangesQuery,
): Promise<Changes> {
  const { definitions, pacer } = runtime.services;
  if (server !== undefined) serverNamed(runtime, server);
  // What an unpinned server has announced is fetched for the next poll.
  for (const { serverCatalog } of runtime.generation.servers.values())
    void serverCatalog.list(TOOLS).refreshIfChanged();
  const all = await definitions.changes({ server }).catch(refuseInOutage);
  const found = all.filter((change) => state === undefined || change.state === state);
  const { redactSecrets } = runtime.generation;
  const changes: DefinitionChange[] = [];
  await pacer.each(found.slice(offset, offset + limit), ({ diff, ...change }) => {
    changes.push({
      ...change,
      diff: withWords(diff.map(({ kind, text }) => ({ kind, text: redactSecrets(text) }))),
    });
  });
  return { total: found.length, pending: all.filter((change) => change.state === "pending").length, changes };
}

export async function approve({ services }: Runtime, { changes }: Approval, by: string): Promise<Approved> {
  const approved = await services.definitions.approve(changes, by).catch(refuseInOutage);
  const tools = changes.map(({ server, tool }) => `${server}/${tool}`);
  services.log.info("an admin approved definitions", { by, approved, tools });
  const note = `Passed over ${changes.length - approved}: approved already, or changed again since`;
  return { approved, notes: approved < changes.length ? [note] : [] };
}

export async function withdraw({ services }: Runtime, { changes }: Approval, by: string): Promise<Withdrawn> {
  const withdrawn = await services.definitions.withdraw(changes, by).catch(refuseInOutage);
  const note = `Passed over ${changes.length - withdrawn}: not approved, or not on a pinned server`;
  return { withdrawn, notes: withdrawn < changes.length ? [note] : [] };
}

function refuseInOutage(error: unknown): never {
  throw error instanceof StoreUnavailable ? new ApiError(503, "The store is unavailable") : error;
}
