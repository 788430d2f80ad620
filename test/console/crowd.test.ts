import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { useBrowser } from "./support.js";

const open = useBrowser();
const PATHS = [
  "/admin/api/status",
  "/admin/api/traffic",
  "/admin/api/config",
  "/admin/api/catalog?limit=50",
  "/admin/api/catalog?limit=50&q=tool7&as=key:p299",
  "/admin/api/changes?limit=20",
  "/admin/api/calls",
  "/admin/api/homes",
  "/admin/api/approvals",
  "/admin/people",
  "/me",
  "/me/sign-ins",
  "/accounts",
];

test("with 300 callers and 2,000 pinned tools, all that a page asks for is answered within 200 ms", async ({
  annotate,
}) => {
  const upstream = await startUpstream("modern");
  upstream.tools = Array.from({ length: 50 }, (_, index) =>
    tool(`tool${index}`, { description: "Reads a thing. ".repeat(40) }),
  );
  const servers = Array.from({ length: 40 }, (_, index) => [`s${index}`, { ...upstream.config, pin: true }]);
  const keys = Array.from({ length: 300 }, (_, index) => ({
    name: `p${index}`,
    key: `p${index}-key`,
    groups: [`g${index % 20}`],
  }));
  const { origin, url } = await runGateway({
    mcpServers: { ...Object.fromEntries(servers), open: upstream.config },
    auth: { keys, admins: ["key:p0"], personalKeys: { who: ["*"] } },
    access: keys.map(({ name }) => ({ who: [`key:${name}`], allow: ["*"], deny: ["s1/tool1"] })),
    guards: [{ on: ["s2/*"], action: "confirm" }],
  });
  for (const { key } of keys) await (await connect(url, "modern", { key })).call("open__tool0");
  const { request } = await open(`${origin}/me`, { key: "p0-key" });
  for (const path of PATHS) {
    const times: number[] = [];
    // The best of several, since other tests share the machine.
    while (times.length < 5) {
      const startedAt = performance.now();
      expect((await request.get(origin + path)).status(), path).toBe(200);
      times.push(Math.round(performance.now() - startedAt));
    }
    await annotate(`${path}: ${times.join(", ")} ms`);
    expect(Math.min(...times), path).toBeLessThan(200);
  }
}, 120_000);
