import { join } from "node:path";
import { installedVersion, installPinned } from "../../../test/kit/install.js";
import { ROOT } from "../../../test/kit/paths.js";
import { exposedName } from "../../data/catalog.js";
import { stdioCommand } from "../../upstreams/stdio-command.js";
import type { Launch } from "../subject.js";
import { ONE_ENDPOINT, PEERS_FOLDER, type Peer } from "./peer.js";

export function mcpProxy(): Peer {
  const settings = ["--server", "stream", "--host", "127.0.0.1"];
  return bridge("mcp-proxy", settings, (program, launch) => [
    program,
    ...settings,
    "--port",
    String(launch.port),
    "--",
    ...stdioCommand(launch),
  ]);
}

export function supergateway(): Peer {
  // Without --stateful it starts a process for each request.
  const settings = ["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"];
  const preload = join(ROOT, "test/kit/loopback-only.mjs");
  return bridge("supergateway", settings, (program, launch) => {
    const forShell = stdioCommand(launch).map((word) => `'${word.replaceAll("'", "'\\''")}'`);
    return [
      "--import",
      preload,
      program,
      ...settings,
      "--port",
      String(launch.port),
      "--stdio",
      forShell.join(" "),
    ];
  });
}

export function sdkAggregator(): Peer {
  const version = installedVersion(ROOT, "@modelcontextprotocol/server");
  return {
    note: `on the official TypeScript SDK ${version}: one lasting client for each upstream, lists read once, routes by table, JSON replies.`,
    subject: {
      ...ONE_ENDPOINT,
      name: "sdk-aggregator",
      nameOf: exposedName,
      prepare: ({ port, upstreams }) => [
        join(import.meta.dirname, "sdk-aggregator.js"),
        String(port),
        ...upstreams.map(({ name, port }) => `${name}=${port}`),
      ],
    },
  };
}

/** A package that serves one stdio server over HTTP. */
function bridge(
  name: string,
  settings: readonly string[],
  argsFor: (program: string, launch: Launch) => string[],
): Peer {
  const version = installPinned(PEERS_FOLDER)[name];
  const program = join(PEERS_FOLDER, "node_modules/.bin", name);
  return {
    note: `${version}, with \`${settings.join(" ")}\`.`,
    subject: {
      ...ONE_ENDPOINT,
      name,
      nameOf: (_, tool) => tool,
      prepare: (launch) => argsFor(program, launch),
    },
  };
}
