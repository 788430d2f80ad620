import { onTestFinished, vi } from "vitest";
import { AUTH } from "../../kit/gateway.js";
import { text } from "../../kit/scripted-server.js";
import { startUpstream } from "../../kit/upstream.js";

const URL = "http://upstream.example/mcp";

/** The config that the samples were written under. */
export const CONFIG = {
  auth: { ...AUTH, admins: ["key:alice"] },
  mcpServers: {
    plain: { url: URL },
    pinned: { url: URL, pin: true },
    own: { url: URL, credentials: { type: "token", allowHttp: true } },
  },
};
export const SECRET = "the secret of the sample in Redis";

/** Kept lists belong to a server's URL, so the upstream is reached as a proxy, whatever its port. */
export async function startSampleUpstream() {
  const upstream = await startUpstream("modern");
  upstream.addTool("talk", (call) => (call.log("info", "quiet"), call.log("error", "loud"), text("done")));
  const proxy = `http://127.0.0.1:${upstream.port}`;
  const env = { HTTP_PROXY: proxy, http_proxy: proxy, NO_PROXY: "", no_proxy: "" };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return upstream;
}
