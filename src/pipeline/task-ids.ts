import type { Catalog } from "../catalog/catalog.js";
import type { CatalogEntry } from "../catalog/entry.js";
import { isExcluded } from "../catalog/server-list.js";
import type { Host } from "../protocol/call.js";
import { failure, missingCapability, type Failure } from "../protocol/outcome.js";
import { TASKS } from "../protocol/profile.js";
import { isNarrowed } from "../protocol/caller.js";
import type { Sealer } from "../store/sealer.js";

const PURPOSE = "task";

/** The tool that began a task, as it was then. */
export type TaskTool = Pick<CatalogEntry, "name" | "isReadOnly">;

export interface TaskAddress {
  readonly kind: "found";
  readonly server: string;
  readonly taskId: string;
  /** Absent if another method began it. */
  readonly tool: TaskTool | undefined;
}

type SealedTask = [server: string, taskId: string, tool?: string, isReadOnly?: boolean];

/** Task ids as hosts see them: they say where the task is and what began it, and work for its owner alone. */
export class TaskIds {
  constructor(private readonly sealer: Sealer) {}

  seal(host: Host, server: string, taskId: string, tool: TaskTool | undefined): string {
    const sealed: SealedTask = tool ? [server, taskId, tool.name, tool.isReadOnly] : [server, taskId];
    return this.sealer.seal(PURPOSE, host.caller.id, sealed);
  }

  open(host: Host, sealed: string | undefined): TaskAddress | Failure {
    if (!(host.profile & TASKS)) return missingCapability(TASKS);
    const [server, taskId, name, isReadOnly = false] =
      this.sealer.open<SealedTask>(PURPOSE, host.caller.id, sealed ?? "") ?? [];
    if (server === undefined || taskId === undefined || (host.endpoint ?? server) !== server)
      return unknownTask();
    return { kind: "found", server, taskId, tool: name === undefined ? undefined : { name, isReadOnly } };
  }
}

/** A task is open to its owner for as long as the config lets them use the tool that began it. */
export function mayFollowTask(
  catalog: Catalog,
  host: Host,
  server: string,
  tool: TaskTool | undefined,
): boolean {
  const serverCatalog = catalog.serverCatalog(server);
  if (!serverCatalog || !catalog.reaches(host, server)) return false;
  // What began it is unknown, so a narrowed key needs the whole server.
  if (!tool) return !isNarrowed(host.caller) || catalog.scopeOf(host).reach(server) === "all";
  return (
    !isExcluded(serverCatalog.source.config, tool.name) &&
    catalog.scopeOf(host).allowsTool(server, tool.name, tool.isReadOnly)
  );
}

export function unknownTask(): Failure {
  return failure("invalid_params", "Task not found");
}
