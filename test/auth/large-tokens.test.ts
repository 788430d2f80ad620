import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { seenBy, showing } from "../credentials/support.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { freePort } from "../kit/net.js";
import { needs } from "../kit/programs.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const SHIPPED = join(import.meta.dirname, "../../deploy/compose/nginx.conf");
/** Entra ID sends up to 200 groups: as ids, or as the longer names of an on-premises directory. */
const PEOPLE = [
  { groups: "150 ids", count: 150, nameOf: () => randomUUID() },
  { groups: "200 ids", count: 200, nameOf: () => randomUUID() },
  { groups: "200 long names", count: 200, nameOf: () => `corp.example.com-Engineering-${randomUUID()}` },
];

/** Runs the shipped config, with only its addresses changed. */
async function startNginx(program: string, port: number, gatewayPort: number): Promise<void> {
  const folder = tempFolder();
  const site = readFileSync(SHIPPED, "utf8")
    .replace(/manifold-\d:8420/g, `127.0.0.1:${gatewayPort}`)
    .replace(/listen \d+;/, `listen 127.0.0.1:${port};`);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const file = join(folder, "nginx.conf");
  writeFileSync(
    file,
    `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${paths.join(" ")}\n${site} }`,
  );
  const nginx = spawn(program, ["-p", folder, "-e", "stderr", "-c", file], { stdio: "inherit" });
  const exited = once(nginx, "exit");
  onTestFinished(async () => {
    nginx.kill("SIGKILL");
    await exited;
  });
  await until(async () => request(`http://127.0.0.1:${port}`).get("/readyz").expect(200));
}

async function start({ count, nameOf }: (typeof PEOPLE)[number], nginx: string | undefined) {
  const groups = Array.from({ length: count }, nameOf);
  const provider = await startIdentityProvider({ accounts: { alice: { groups } } });
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const { config } = showing(await startUpstream("modern"));
  const settings = {
    mcpServers: {
      up: { ...config, identityHeaders: { groups: "X-Groups" } },
      wiki: { ...config, credentials: { type: "token" } },
    },
    auth: { oidc: { issuer: provider.issuer, ...GATEWAY_CLIENT } },
    access: [{ who: [`group:${groups.at(-1)}`], allow: ["up/*", "wiki/*"] }],
    listen: { publicUrl: origin },
  };
  const gateway = await runGateway(settings, { port: nginx ? 0 : port });
  if (nginx) await startNginx(nginx, port, gateway.port);
  return { groups, provider, origin };
}

test.each(PEOPLE.flatMap((person) => ["directly", "behind nginx"].map((way) => ({ ...person, way }))))(
  "a person with $groups calls tools and signs in $way",
  async (person) => {
    const { groups, provider, origin } = await start(
      person,
      person.way === "directly" ? undefined : needs("nginx"),
    );
    const key = await provider.accessToken("alice", `${origin}/mcp`);
    expect(key.length).toBeGreaterThan(8192);
    for (const era of ERAS) {
      const host = await connect(`${origin}/mcp`, era, { key });
      expect((await seenBy(host))["x-groups"]).toBe(groups.join(","));
    }

    const visit = (url: string | URL, from?: Response) => {
      const cookie = from?.headers.getSetCookie().map((each) => each.split(";")[0]) ?? [];
      return fetch(url, { redirect: "manual", headers: { cookie: cookie.join("; ") } });
    };
    const started = await visit(`${origin}/sign-in/start?next=/${"%25".repeat(1024)}`);
    const signedIn = await visit(await provider.signIn(started.headers.get("location")!, "alice"), started);
    // The most that a browser keeps.
    for (const cookie of signedIn.headers.getSetCookie()) expect(cookie.length).toBeLessThan(4096);
    expect(await (await visit(`${origin}/accounts`, signedIn)).text()).toContain("Connect wiki");
  },
);
