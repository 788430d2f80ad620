import { chmodSync, copyFileSync, mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { AUTH } from "../kit/gateway.js";
import { needs, needsFeature } from "../kit/programs.js";
import { folderWith, processOf, serveAs } from "../sandbox/support.js";
import { startRegistry } from "./support.js";

test.each([
  ["confined", {}],
  ["with the operator's home", { home: "shared", sandbox: false }],
])(
  "npx and uvx servers start %s, for a user who can write only dataDir",
  { timeout: 120_000 },
  async (_, settings) => {
    needsFeature("Landlock");
    // The installed ones may be in root's home, which is closed to other users.
    const bin = folderWith();
    chmodSync(bin(), 0o755);
    for (const ending of ["", "x"]) copyFileSync(needs("uv") + ending, bin(`uv${ending}`));
    const registry = await startRegistry();
    registry.publish({ name: "tool" });
    registry.publishWheel("tool");
    const at = folderWith();
    mkdirSync(at("home"), { mode: 0o555 });
    const env = {
      NPM_CONFIG_REGISTRY: registry.url,
      UV_DEFAULT_INDEX: `${registry.url}/simple`,
      UV_PYTHON_DOWNLOADS: "never",
    };
    const mcpServers = {
      node: { command: "npx", args: ["-y", "tool"] },
      python: { command: bin("uvx"), args: ["tool"] },
    };
    const { url } = await serveAs("nobody", at(), { auth: AUTH, defaults: { env, ...settings }, mcpServers });
    expect(await (await processOf(url, "alice", "node")).run("return process.getuid()")).toBe(65534);
    expect(await (await processOf(url, "alice", "python")).run("os.getuid()")).toBe(65534);
  },
);
