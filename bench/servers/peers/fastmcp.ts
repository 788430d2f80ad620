import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ONE_ENDPOINT, PEERS_FOLDER, type Peer } from "./peer.js";

const VERSION = "3.1.0";
const CONNECTIONS = 2;

export function fastmcp(): Peer {
  const prefix = join(
    process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
    "manifold-bench",
    `fastmcp-${VERSION}`,
  );
  if (!existsSync(join(prefix, "bin/fastmcp"))) {
    execFileSync(
      "micromamba",
      ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", `fastmcp=${VERSION}`],
      { stdio: "pipe" },
    );
  }
  return {
    note: `${VERSION} from conda-forge: \`create_proxy\` on a connected client (session reuse) or \`from_openapi\` for each upstream, mounted under its name; JSON replies, no access log, no update check, ${CONNECTIONS} requests in flight.`,
    subject: {
      ...ONE_ENDPOINT,
      name: "fastmcp",
      program: ["env", "FASTMCP_CHECK_FOR_UPDATES=off", "no_proxy=127.0.0.1", join(prefix, "bin/python")],
      maxConnections: CONNECTIONS,
      nameOf: (server, tool) => `${server}_${tool}`,
      prepare: ({ port, upstreams, workload }) => [
        join(PEERS_FOLDER, workload.openapi ? "fastmcp_openapi.py" : "fastmcp_proxy.py"),
        String(port),
        ...upstreams.map(({ name, port }) => `${name}=${port}`),
      ],
    },
  };
}
