import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../kit/net.js";
import { ROOT } from "../kit/paths.js";
import type { Stage } from "../kit/stage.js";

const SHIPPED = join(ROOT, "deploy/compose/nginx.conf");
/** Debian's place for it, which is not on an ordinary user's PATH. */
const SYSTEM_NGINX = "/usr/sbin/nginx";
const TEMP_PATHS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

/** The response header that lists the replicas that nginx tried, the last of which took the request. */
export const REPLICA_HEADER = "x-replica";

/** Runs the shipped config with only its addresses changed. Gives the port. */
export async function startNginx(
  stage: Stage,
  replicaPorts: readonly number[],
  chosenPort?: number,
): Promise<number> {
  const port = chosenPort ?? (await freePort());
  const site = readFileSync(SHIPPED, "utf8")
    .replace(/manifold-(\d):8420/g, (_, number: string) => `127.0.0.1:${replicaPorts[Number(number) - 1]}`)
    .replace(/listen \d+;/, `listen 127.0.0.1:${port};`);
  const file = stage.write(
    "nginx.conf",
    `daemon off; master_process off; pid nginx.pid; error_log stderr;
    events {}
    http {
      access_log off;
      ${TEMP_PATHS.map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
      add_header ${REPLICA_HEADER} $upstream_addr always;
      ${site}
    }`,
  );
  const program = existsSync(SYSTEM_NGINX) ? SYSTEM_NGINX : "nginx";
  const nginx = stage.start("nginx", [program, "-p", stage.folder, "-e", "stderr", "-c", file]);
  // nginx writes this once it listens.
  await nginx.until("listen", () => existsSync(join(stage.folder, "nginx.pid")));
  return port;
}
