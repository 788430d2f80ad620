import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { AUTH, writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

test.runIf(process.platform === "linux")(
  "streams cannot take every file that the process may open",
  async () => {
    const file = writeConfig({ mcpServers: { a: (await startUpstream("modern")).config }, auth: AUTH });
    const serve = [process.execPath, CLI, "serve", "--config", file, "--port", "0"];
    const child = spawn("sh", ["-c", 'ulimit -n 400 && exec "$@"', "sh", ...serve]);
    onTestFinished(async () => {
      if (child.kill()) await once(child, "exit");
    });
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (said += chunk));
    await until(() => expect(said).toContain("listening on"));
    const url = /listening on ([^\s"]+)/.exec(said)![1]!;
    const alice = await connect(url, "modern", { key: "alice-key" });
    for (let count = 0; count < 240; count++)
      expect((await alice.listen()).messages[0].error).toBeUndefined();
    expect((await alice.listen()).messages[0].error?.message).toMatch(/limits.maxStreams \(300\).*400 files/);
    const bob = await connect(url, "modern", { key: "bob-key" });
    expect((await bob.call("a__echo")).isError).toBeUndefined();
  },
);
