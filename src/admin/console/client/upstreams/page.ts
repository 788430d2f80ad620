import type { ServerStatus } from "../../../../telemetry/status.js";
import type {
  NamespaceResponse,
  TrafficSample,
  ServerLog,
  StatusResponse,
  Traffic,
} from "../../../api/contract.js";
import { get } from "../core/api.js";
import type { Frame, Page } from "../core/page.js";
import { h, type Child } from "../core/view.js";
import { empty } from "../components/controls.js";
import { choiceFilter, filterBar, textFilter } from "../components/filters.js";
import { count, duration, NOTHING } from "../components/format.js";
import { pane, paneLink, split } from "../components/pane.js";
import { PAGE_SIZE, pager, table, type Column } from "../components/table.js";
import { visible } from "../components/visible.js";
import { callsChart, latencyChart } from "./charts.js";
import { serverDetails, serverPath } from "./details.js";
import { breakerOf, cacheHitsOf, noteOn, stateBadge, urgencyOf } from "./state.js";
import { summary } from "./summary.js";
import { combined } from "./traffic.js";

export class UpstreamsPage implements Page {
  #traffic: Traffic | undefined;
  #trafficDueAt = 0;
  /** What the search stands for, if it is a server's key in the config. */
  #namespace = { key: "", name: "" };
  #log: (ServerLog & { readonly server: string }) | undefined;

  constructor(private readonly frame: Frame) {}

  async load(): Promise<void> {
    await Promise.all([
      this.#loadTraffic(),
      this.#loadNamespace(),
      this.#loadLog(this.frame.address.get("server")),
    ]);
  }

  view(status: StatusResponse): Child {
    const { address, isLive } = this.frame;
    if (status.servers.length === 0)
      return split(
        empty("No servers yet", 'Add one under "mcpServers" in the config file, or run mcp-manifold add.'),
        undefined,
      );
    const wanted = address.get("q").trim().toLowerCase();
    const namespace = (wanted && this.#namespace.name) || wanted;
    const isExact = ({ name }: ServerStatus): number => Number(name === namespace);
    const matching = status.servers
      .filter(({ name }) => name.includes(wanted) || name.includes(namespace))
      .filter((server) => !address.get("show") || urgencyOf(server) > 0)
      .sort((a, b) => isExact(b) - isExact(a) || urgencyOf(b) - urgencyOf(a));
    const rows = matching.slice(address.offset, address.offset + PAGE_SIZE);
    const list = [
      filterBar(
        textFilter(address, "q", "Search", { placeholder: "Server name or key" }),
        choiceFilter(address, "show", "Show", [
          ["", "All servers"],
          ["problems", "Needs attention"],
        ]),
      ),
      rows.length === 0
        ? empty("No server matches", "Change the search or the filter.")
        : table("Upstreams", this.#columns(status.at), rows, ({ name }) => ({ key: name })),
      pager(address, matching.length),
    ];
    return [summary(status, this.#traffic, isLive), split(list, this.#pane(status))];
  }

  /** The largest answer by far, so it is fetched less often than the rest. */
  async #loadTraffic(): Promise<void> {
    if (performance.now() < this.#trafficDueAt) return;
    this.#traffic = await get<Traffic>("traffic");
    this.#trafficDueAt = performance.now() + this.#traffic.stepMs / 2;
  }

  async #loadNamespace(): Promise<void> {
    const key = this.frame.address.get("q").trim();
    if (key !== this.#namespace.key)
      this.#namespace = { key, name: key && (await get<NamespaceResponse>("namespace", { key })).name };
  }

  async #loadLog(server: string): Promise<void> {
    // The pane says so if there is no such server.
    const log = server && (await get<ServerLog>(serverPath(server, "log")).catch(() => undefined));
    if (log) this.#log = { ...log, server };
  }

  #columns(now: number): Column<ServerStatus>[] {
    const { address, isLive } = this.frame;
    const samplesOf = ({ name }: ServerStatus): readonly TrafficSample[] =>
      this.#traffic?.servers[name] ?? [];
    const trend = (chart: Child, figure: string): Child =>
      h("div", { class: "trend" }, chart, h("span", {}, figure));
    const nameCell = (server: ServerStatus): Child => {
      const { name } = server;
      const note = noteOn(server, now);
      return [
        paneLink(address, { server: name }, name === address.get("server"), name),
        note && h("span", { class: "muted line clipped wraps" }, visible(note)),
      ];
    };
    return [
      { title: "Server", class: "fills", cell: nameCell },
      { title: "State", cell: (server) => stateBadge(server, isLive) },
      {
        title: "Era",
        class: "minor quiet",
        cell: ({ era, transport }) => (era ? `${era} · ${transport}` : transport),
      },
      { title: "Breaker", class: "slight quiet", cell: breakerOf },
      {
        title: "Tools",
        class: "number slight",
        cell: ({ items, state }) => (state === "per_caller" ? NOTHING : count(items.tools)),
      },
      {
        title: "Calls",
        class: "number",
        cell: (server) => trend(callsChart(samplesOf(server)), count(combined(samplesOf(server)).calls)),
      },
      {
        title: "Failed",
        class: "number minor",
        cell: (server) => count(combined(samplesOf(server)).failures),
      },
      {
        title: "Mean latency",
        class: "number minor",
        cell: (server) =>
          trend(latencyChart(samplesOf(server)), duration(combined(samplesOf(server)).meanMs)),
      },
      { title: "Cache hits", class: "number minor", cell: cacheHitsOf },
    ];
  }

  #pane({ servers }: StatusResponse): Child {
    const { address } = this.frame;
    const name = address.get("server");
    if (!name) return undefined;
    const server = servers.find((each) => each.name === name);
    const log = this.#log?.server === name ? this.#log : undefined;
    const content = server
      ? serverDetails(this.frame, server, this.#traffic, log)
      : empty("No such server", "It is not in the config that is being served.");
    return pane(name, visible(name), () => address.go({ server: "" }), content);
  }
}
