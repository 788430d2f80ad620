import type { ServerList } from "../catalog/server-list.js";
import { reportUnmatched } from "../catalog/unmatched-rules.js";
import type { Policy } from "../policy/policy.js";
import { within, type Clock } from "../util/clock.js";
import { LISTS, PROMPTS, TOOLS, type ListKind } from "../protocol/mcp.js";
import type { ConfiguredServer } from "./configured-server.js";

const TIMEOUT_MS = 10_000;

function count({ entries: { length } }: ServerList, { field }: ListKind): string {
  const noun = field === "resourceTemplates" ? "templates" : field;
  return `${length} ${length === 1 ? noun.slice(0, -1) : noun}`;
}

/** Logs what a new server has, and which of the rules about a server match nothing. */
export async function discover(
  server: ConfiguredServer,
  isNew: boolean,
  policy: Policy,
  clock: Clock,
): Promise<void> {
  const { upstream, serverCatalog, log } = server;
  if (upstream.status.isPersonal)
    return isNew ? log.info("ready: listed for each caller, with their own credential") : undefined;
  if (isNew) await listFirst(server, clock);
  const [tools, prompts] = [TOOLS, PROMPTS].map((list) => serverCatalog.list(list).base);
  if (tools && prompts) await reportUnmatched(policy, serverCatalog, tools, () => Promise.resolve(prompts));
}

/** One that is unavailable has logged why. */
async function listFirst({ upstream, serverCatalog, log }: ConfiguredServer, clock: Clock): Promise<void> {
  const listing = Promise.all(LISTS.map((list) => serverCatalog.list(list).warm()));
  const describing = serverCatalog.description.warm();
  if (!(await within(clock, TIMEOUT_MS, listing))) {
    log.warn(`no answer after ${TIMEOUT_MS / 1000} s; its tools will be announced when it answers`);
  }
  const [lists] = await Promise.all([listing, describing]);
  const counts = lists.flatMap((listed, index) =>
    "entries" in listed && (listed.entries.length > 0 || !LISTS[index]!.extension)
      ? count(listed, LISTS[index]!)
      : [],
  );
  if (counts.length > 0) log.info(`ready: ${upstream.status.era}, ${counts.join(", ")}`);
}
