import { type Command, InvalidArgumentError } from "commander";
import type { CatalogItem, CatalogResponse } from "../../admin/api/contract.js";
import { CATALOG } from "../../admin/api/requests.js";
import { PROMPTS, RESOURCES, TEMPLATES, TOOLS } from "../../protocol/mcp.js";
import { collect, counted, type CommandResult } from "../output.js";
import type { GatewayClient } from "./client.js";
import { remoteCommand, withGateway, type RemoteOptions } from "./command.js";
import { listAll } from "./mcp.js";
import { oneLine, table } from "../table.js";

const LISTS = { tools: TOOLS, prompts: PROMPTS, resources: RESOURCES, templates: TEMPLATES };
const PAGE_SIZE = 1000;
const SUMMARY_LENGTH = 80;
const WHY_NO_TOOLS = 'A pin or "access" may withhold tools, from admins too. An admin sees why with --as.';

type Kind = keyof typeof LISTS;

interface ListOptions extends RemoteOptions {
  readonly server?: string;
  readonly as?: readonly string[];
}

export function addListCommand(program: Command): void {
  remoteCommand(program, "list")
    .argument("[kind]", "tools (the default), prompts, resources or templates")
    .argument("[query...]", "words that must all be in the name or the description")
    .option("--server <name>", "for admins: all that this server has, whoever may use it")
    .option(
      "--as <who>",
      "for admins: what key:NAME, group:NAME, user:NAME or scope:NAME may use; may be repeated",
      (who: string, earlier: string[] | undefined) => collect(parseWho(who), earlier),
    )
    .action((first: string | undefined, rest: string[], options: ListOptions) => {
      const isKind = first === undefined || Object.hasOwn(LISTS, first);
      const kind = isKind ? ((first ?? "tools") as Kind) : "tools";
      const query = (isKind ? rest : [first, ...rest]).join(" ");
      return withGateway(options, (gateway) =>
        (options.server ?? options.as)
          ? listCatalog(gateway, kind, query, options)
          : listOwn(gateway, kind, query),
      );
    });
}

function parseWho(text: string): string {
  const problem = CATALOG.shape.as.safeParse(text).error?.issues[0]?.message;
  if (problem === undefined) return text;
  throw new InvalidArgumentError(`Please ${problem}.`);
}

/** What a host with this key would be given. */
async function listOwn(gateway: GatewayClient, kind: Kind, query: string): Promise<CommandResult> {
  const { items, unconnected, unavailable } = await listAll(gateway, LISTS[kind]);
  const words = query.toLowerCase().split(/\s+/);
  const found = items
    .map((item) => ({
      item,
      name: item.get(LISTS[kind].identifier)?.string ?? "",
      about: item.get("description")?.string,
    }))
    .filter(({ name, about = "" }) => words.every((word) => `${name} ${about}`.toLowerCase().includes(word)));
  return {
    data: { items: found.map(({ item }) => item), unconnected, unavailable },
    lines: [
      ...table(found.map(({ name, about }) => [name, summaryOf(about)])),
      counted(found.length, kind.slice(0, -1)),
      ...(kind === "tools" && items.length === 0 ? [WHY_NO_TOOLS] : []),
      ...(unconnected.length > 0 ? [`Your account is not connected to: ${unconnected.join(", ")}`] : []),
      ...(unavailable.length > 0 ? [`Stale or missing: ${unavailable.join(", ")}`] : []),
    ],
  };
}

async function listCatalog(
  gateway: GatewayClient,
  kind: Kind,
  q: string,
  { server, as }: ListOptions,
): Promise<CommandResult> {
  const items: CatalogItem[] = [];
  let page: CatalogResponse;
  do {
    page = await gateway.get("catalog", { kind, q, server, as, offset: items.length, limit: PAGE_SIZE });
    items.push(...page.items);
  } while (page.items.length > 0 && items.length < page.total);
  const { totalTokens, allowed } = page;
  const rows = items.map(({ exposed, description, decision, isPending }) => {
    const summary = (isPending ? "(waits for approval) " : "") + summaryOf(description);
    return decision
      ? [exposed, decision.allowed ? "allowed" : "denied", decision.rule ?? "no rule", summary]
      : [exposed, summary];
  });
  const total = counted(items.length, kind.slice(0, -1));
  return {
    data: { items, totalTokens, allowed },
    lines: [
      ...table(rows),
      `${allowed ? `${allowed.total} of ${total} allowed` : total}, about ${allowed?.tokens ?? totalTokens} tokens`,
    ],
  };
}

function summaryOf(description = ""): string {
  const text = oneLine(description);
  return text.length > SUMMARY_LENGTH ? `${text.slice(0, SUMMARY_LENGTH - 1)}…` : text;
}
