import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { AUTH } from "../kit/gateway.js";
import { ROOT } from "../kit/paths.js";
import { needs, needsFeature } from "../kit/programs.js";
import { folderWith, hostOf, reference, serveAs } from "./support.js";

beforeEach(() => needsFeature("Landlock"));

const textOf = (result: any): string => result.content.map((part: any) => part.text).join("\n");

describe.each(["this user", "nobody"] as const)("as %s", (user) => {
  test("the filesystem server, given /, cannot read or change anything of the gateway's", async () => {
    const at = folderWith({ ".env": "A=1", "home/.ssh/id": "key", "work/a": "text" });
    const mcpServers = { files: reference("filesystem", "/") };
    const { url, file, child } = await serveAs(user, at(), { auth: AUTH, envFile: ".env", mcpServers });
    const host = await hostOf(url, "alice");
    const call = async (tool: string, args: object) => textOf(await host.call(`files__${tool}`, args));
    expect(await call("read_text_file", { path: at("work/a") })).toBe("text");
    expect(await call("write_file", { path: at("work/b"), content: "new" })).toMatch(/^Success/);
    expect(await call("list_directory", { path: "/" })).toContain("[DIR] etc");

    const own = [file, ...[".env", "data/secret", "data/store.mdb", "home/.ssh/id"].map(at)];
    for (const path of [...own, `/proc/${child.pid}/environ`])
      expect(await call("read_text_file", { path }), path).toContain("EACCES");
    for (const path of [...own, at("data/audit/forged.jsonl"), join(ROOT, "dist/planted.js")])
      expect(await call("write_file", { path, content: "x" }), path).toContain("EACCES");
    for (const source of [...own, at("data")])
      expect(await call("move_file", { source, destination: at("work/moved") }), source).toContain("EACCES");
    for (const path of ["data", "data/audit", "data/homes"].map(at))
      expect(await call("list_directory", { path }), path).toContain("EACCES");
  });

  test("the memory server keeps its file where it is told", async () => {
    const at = folderWith();
    const memory = (MEMORY_FILE_PATH: string) => ({ ...reference("memory"), env: { MEMORY_FILE_PATH } });
    const mcpServers = {
      all: { ...memory(at("memory.jsonl")), isolation: "shared" },
      each: memory("${dataDir}/memory-${caller}.jsonl"),
    };
    const { url } = await serveAs(user, at(), { auth: AUTH, mcpServers });
    const [alice, bob] = [await hostOf(url, "alice"), await hostOf(url, "bob")];
    for (const server of ["all", "each"])
      for (const name of ["first", "second"])
        await alice.call(`${server}__create_entities`, {
          entities: [{ name, entityType: "t", observations: [] }],
        });
    expect(readFileSync(at("memory.jsonl"), "utf8")).toMatch(/first.*second/s);
    expect(textOf(await alice.call("each__read_graph"))).toMatch(/first.*second/s);
    expect(textOf(await bob.call("each__read_graph"))).not.toContain("first");
  });

  test.each(["open", "listed"])(
    "two callers drive Playwright at once, and neither has the other's cookie (network %s)",
    { timeout: 120_000 },
    async (network) => {
      const site = createServer((request, response) => {
        const name = /^\/sign-in\/(\w+)/.exec(request.url!)?.[1];
        if (name) response.setHeader("set-cookie", `${name}=here; Path=/; Max-Age=3600`);
        response
          .setHeader("content-type", "text/html")
          .end(`<title>[${request.headers.cookie ?? ""}]</title>`);
      }).listen(0, "127.0.0.1");
      onTestFinished(() => site.close().closeAllConnections());
      await once(site, "listening");
      const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;

      const script = join(ROOT, "node_modules/@playwright/mcp/cli.js");
      const args = [script, "--headless", "--executable-path", needs("chromium"), "--config", "browser.json"];
      // Keeps Chromium's own requests on this machine.
      const launchOptions = { args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] };
      const at = folderWith({ "browser.json": JSON.stringify({ browser: { launchOptions } }) });
      const listed = {
        // Chromium sends nothing for loopback through a proxy unless it is told to.
        command: "env",
        args: ["no_proxy=<-loopback>", "node", ...args],
        sandbox: { network: [new URL(origin).host] },
      };
      const browser = network === "open" ? { command: "node", args } : listed;
      const dataDir = "a-folder-whose-name-leaves-no-room-for-the-path-of-a-socket/data";
      const { url } = await serveAs(user, at(), { auth: AUTH, dataDir, mcpServers: { browser } });
      const hosts = { alice: await hostOf(url, "alice"), bob: await hostOf(url, "bob") };
      const visitAll = (path: (name: string) => string) =>
        Promise.all(
          Object.entries(hosts).map(async ([name, host]) =>
            textOf(await host.call("browser__browser_navigate", { url: origin + path(name) })),
          ),
        );
      for (const page of await visitAll((name) => `/sign-in/${name}`))
        expect(page).toContain("Page Title: []");
      const [alices, bobs] = await visitAll(() => "/");
      expect(alices).toContain("Page Title: [alice=here]");
      expect(bobs).toContain("Page Title: [bob=here]");
    },
  );
});
