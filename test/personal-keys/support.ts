import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import { RawHost } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

export { signedIn, Visitor } from "../kit/visitor.js";

export const PAGE = "/me/sign-ins";

export const AUTH = {
  keys: [
    { name: "alice", key: "alice-key", groups: ["eng"] },
    { name: "bob", key: "bob-key", groups: ["eng"] },
    { name: "carol", key: "carol-key" },
  ],
  admins: ["key:alice"],
  personalKeys: { who: ["group:eng"], maxDays: 30 },
};

/** Two servers that each have a tool to read and one to write, and views of them. */
export async function startGateway(settings: object = {}, options?: GatewayOptions) {
  const [docs, crm] = [await startUpstream("modern"), await startUpstream("modern")];
  for (const [name, upstream] of Object.entries({ docs, crm })) {
    upstream.tools = [tool("read"), tool("write")];
    upstream.handlers.read = upstream.handlers.write = () => ({ content: [] });
    upstream.resources = [{ name, uri: `${name}://page` }];
  }
  const config = {
    mcpServers: {
      docs: { ...docs.config, readOnlyTools: ["read"] },
      crm: { ...crm.config, readOnlyTools: ["read"] },
    },
    views: {
      writing: { include: ["docs/*", "crm/read"], exclude: ["crm/*"] },
      sales: { include: ["crm/*", "docs/read"] },
      lean: { search: true },
    },
    auth: AUTH,
    ...settings,
  };
  return { ...(await runGateway(config, options)), config, docs, crm };
}

export const idOf = (key: string): string => key.slice("mfp_".length, key.lastIndexOf("."));

export const hostWith = (url: string, key: string): RawHost => new RawHost(url, "modern", { key });

export async function statusWith(url: string, key: string): Promise<number> {
  return (await hostWith(url, key).start("tools/list").ended).status;
}

/** The gateway must have stopped. */
export function auditLines(folder: string): any[] {
  const audit = join(folder, "data", "audit");
  return readdirSync(audit)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(audit, name), "utf8").trim().split("\n"))
    .map((line) => JSON.parse(line));
}
