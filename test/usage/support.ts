import { ADMINS, adminApi } from "../admin/api-support.js";
import { DAY, FakeClock } from "../kit/fake-clock.js";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { RpcError, text, tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

const GROUPS: Record<string, string[]> = { alice: ["eng", "ops"], bob: ["eng"], carol: [] };
export const AUTH = { ...ADMINS, keys: ADMINS.keys.map((key) => ({ ...key, groups: GROUPS[key.name] })) };

export async function startFiles() {
  const files = await startUpstream("modern");
  files.tools.push(tool("idle"));
  files.addTool("sad", () => ({ ...text("no"), isError: true }));
  files.addTool("broken", () => new RpcError(-32000));
  return files;
}

export async function call(url: string, caller: string, name: string, host?: string): Promise<any> {
  const _meta = host && { "io.modelcontextprotocol/clientInfo": { name: host, version: "1" } };
  return (await connect(url, "modern", { key: `${caller}-key` })).request("tools/call", { name, _meta });
}

export const usageAt = (origin: string) => async (query: string) =>
  (await adminApi(origin)(`usage${query}`).expect(200)).body;

/** Calls and failures by name. */
export const tally = ({ rows }: any) =>
  Object.fromEntries(rows.map(({ name, calls, failures }: any) => [name, [calls, failures]]));

export const names = (rows: any[]) => rows.map(({ name }) => name);

/** One gateway, on 2030-01-01. */
export async function start(config: object = {}, options: GatewayOptions = {}) {
  const [files, clock] = [await startFiles(), new FakeClock()];
  const settings = { auth: AUTH, mcpServers: { files: files.config }, ...config };
  const gateway = await runGateway(settings, { clock, ...options });
  const usage = usageAt(gateway.origin);
  async function passDays(days: number): Promise<void> {
    for (let day = 0; day < days; day++) {
      clock.shiftDate(DAY);
      await usage("?since=today");
    }
  }
  return { ...gateway, files, clock, settings, usage, passDays };
}
