import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cliIn } from "../../test/kit/paths.js";
import { exposedName, SERVERS } from "../data/catalog.js";
import type { Workload } from "../scenarios.js";
import { AUDIENCE, CLIENT } from "../tokens.js";
import { stdioCommand } from "../upstreams/stdio-command.js";
import type { Launch, Subject } from "./subject.js";

export function gatewayIn(dist: string, name: string): Subject {
  return {
    name,
    mergesLists: true,
    prepare(launch) {
      const file = join(launch.folder, "gateway.config.json");
      writeFileSync(file, JSON.stringify(configFor(launch)));
      const listen = launch.workload.hostOnStdio ? ["--stdio"] : ["--port", String(launch.port)];
      return [cliIn(dist), "serve", "--config", file, ...listen];
    },
    pathTo: () => "/mcp",
    nameOf: exposedName,
    uriOf: (server, uri) => `${server}+${uri}`,
  };
}

/** Sets what the workload names and leaves the rest at its default. With `auth`, that turns the audit trail on. */
function configFor(launch: Launch): object {
  const { folder, upstreams, workload, issuer, store } = launch;
  const mcpServers: Record<string, object> = Object.fromEntries(
    upstreams.map(({ name, port }) => [
      name,
      workload.openapi
        ? { openapi: `http://127.0.0.1:${port}/openapi.json` }
        : { url: `http://127.0.0.1:${port}/mcp` },
    ]),
  );
  if (workload.transport === "stdio") {
    const [command, ...args] = stdioCommand(launch);
    mcpServers[SERVERS[0]] = { command, args };
  }
  const { oauthServer } = workload;
  const signIn = oauthServer && { oauthServer, admins: ["user:person-0"] };
  const keys = workload.apiKey && { keys: [{ name: "bench", key: workload.apiKey }] };
  return {
    mcpServers: { ...mcpServers, ...workload.moreServers },
    auth: issuer ? { oidc: { issuer, audience: AUDIENCE, ...(oauthServer && CLIENT) }, ...signIn } : keys,
    access: workload.rules && accessRules(workload.rules),
    rateLimits: workload.rateLimit ? [{ calls: 1_000_000_000, perMs: 60_000 }] : undefined,
    guards: workload.guards,
    results: workload.results,
    views: workload.searchView
      ? { lean: { include: ["*"], search: true, scripts: workload.scripts } }
      : undefined,
    store,
    secret: store && "bench-secret-0123456789abcdef0123456789",
    dataDir: join(folder, "data"),
  };
}

/** One rule for each of 100 teams. A caller is in the first ten, which together reach every upstream. */
function accessRules(rules: Workload["rules"]): object[] {
  return Array.from({ length: 100 }, (_, team) => {
    const server = SERVERS[team % SERVERS.length];
    const denied = rules === "no-deleting" ? "delete" : "purge";
    return { who: [`group:team-${team}`], allow: [`${server}/*`], deny: [`${server}/${denied}_*`] };
  });
}
