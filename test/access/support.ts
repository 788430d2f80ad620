import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Era, RawHost } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";

export const OPEN = "file:///open/a";
export const SECRET = "file:///secret/a";
export const READS = { annotations: { readOnlyHint: true } };

/** An upstream with something open and something secret of each kind. */
export async function stocked(era: Era = "modern"): Promise<Upstream> {
  const upstream = await startUpstream(era);
  upstream.tools = [tool("get", READS), tool("put"), tool("secret_tool")];
  upstream.prompts = [{ name: "greet" }, { name: "secret_prompt" }];
  upstream.resources = [OPEN, SECRET].map((uri) => ({ uri, name: "a" }));
  upstream.resourceTemplates = ["file:///open/{name}", "file:///secret/{name}"].map((uriTemplate) => ({
    uriTemplate,
    name: "t",
  }));
  return upstream;
}

/** All that a host is shown of an answer, with the name that it asked for taken out. */
export async function shown(host: RawHost, method: string, params: object, name: string): Promise<string> {
  const { status, text } = await host.post(host.message(method, params, 1)).ended;
  return `${status} ${text.replaceAll(name, "NAME")}`;
}

export function trailIn(folder: string): any[] {
  const dir = join(folder, "data/audit");
  return readdirSync(dir)
    .flatMap((file) => readFileSync(join(dir, file), "utf8").split("\n").filter(Boolean))
    .map((line) => JSON.parse(line));
}
