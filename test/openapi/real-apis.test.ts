import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, onTestFinished, test } from "vitest";
import { connectAccount } from "../credentials/support.js";
import { Child } from "../kit/child.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { startGitea } from "../kit/gitea.js";
import { freePort } from "../kit/net.js";
import { needs } from "../kit/programs.js";
import { connect, type RawHost } from "../kit/raw-host.js";

async function use(host: RawHost, tool: string, args: object = {}) {
  const { content, isError } = await host.call(`up__${tool}`, args);
  expect(isError, content[0].text).toBeUndefined();
  return content.map(({ text }: any) => text) as string[];
}

test("two callers work in Gitea with their own tokens, by tools alone", async () => {
  const gitea = await startGitea();
  const up = { openapi: `${gitea.origin}/swagger.v1.json`, credentials: { type: "token" } };
  const { url, logs } = await runGateway({ mcpServers: { up }, auth: AUTH });
  const hosts: RawHost[] = [];
  for (const [owner, era] of [
    ["alice", "modern"],
    ["bob", "legacy"],
  ] as const) {
    const host = await connect(url, era, { key: `${owner}-key` });
    hosts.push(host);
    await connectAccount(host, await gitea.addToken(await gitea.addUser(owner)));
    const json = async (tool: string, args: object) => JSON.parse((await use(host, tool, args))[0]!);
    const repo = { owner, repo: "notes" };

    const made = await json("createCurrentUserRepo", {
      body: { name: "notes", private: true, auto_init: true },
    });
    expect(made.full_name).toBe(`${owner}/notes`);
    for (const title of ["one", "two", "three"]) await json("issueCreateIssue", { ...repo, body: { title } });

    const attachment = { filename: "a.bin.zip", base64: btoa("\0\xff") };
    const uploaded = await json("issueCreateIssueAttachment", { ...repo, index: 1, body: { attachment } });
    expect(uploaded).toMatchObject({ name: "a.bin.zip", size: 2 });
    const file = { ...repo, filepath: "docs/a b.txt" };
    await json("repoCreateFile", { ...file, body: { content: btoa(`by ${owner}`) } });
    expect((await use(host, "repoGetRawFile", file))[0]).toBe(`by ${owner}`);

    const [first, note] = await use(host, "issueListIssues", { ...repo, limit: 2 });
    const next = JSON.parse(`{${/call again with (.*)/.exec(note!)![1]}}`);
    const pages = [...JSON.parse(first!), ...(await json("issueListIssues", { ...repo, limit: 2, ...next }))];
    expect(pages.map(({ title }) => title as string).sort()).toEqual(["one", "three", "two"]);
  }
  const prying = await hosts[1]!.call("up__repoGet", { owner: "alice", repo: "notes" });
  expect(prying).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/^HTTP 404.*"message"/) }],
  });

  const { paths } = (await (await fetch(up.openapi)).json()) as any;
  const { tools } = await hosts[0]!.result("tools/list");
  expect(tools).toHaveLength(Object.values<object>(paths).flatMap(Object.keys).length);
  const ajv = new Ajv2020({ allowUnionTypes: true, validateFormats: false });
  for (const { inputSchema } of tools) ajv.compile(inputSchema);
  expect(JSON.stringify(logs)).not.toMatch(/unfit|withheld/);
}, 120_000);

test("an alert is raised and silenced in Alertmanager", async () => {
  const [program, folder, port] = [needs("prometheus-alertmanager"), tempFolder(), await freePort()];
  const config = join(folder, "alertmanager.yml");
  writeFileSync(config, "route: { receiver: none }\nreceivers: [{ name: none }]\n");
  const flags = [`--config.file=${config}`, `--storage.path=${folder}`, "--cluster.listen-address="];
  const server = new Child("alertmanager", [program, ...flags, `--web.listen-address=127.0.0.1:${port}`]);
  onTestFinished(() => server.stop().then(() => {}));
  const base = `http://127.0.0.1:${port}/api/v2`;
  const isUp = () =>
    fetch(`${base}/status`).then(
      ({ ok }) => ok,
      () => false,
    );
  await server.until("listen", isUp, { limitMs: 30_000, pollMs: 50 });

  // It does not serve its description, but its program holds it as text.
  const bytes = readFileSync(program);
  const start = bytes.indexOf('{\n  "consumes"');
  writeFileSync(join(folder, "api.json"), bytes.subarray(start, bytes.indexOf("\n}", start) + 2));
  const { url } = await runGateway({ mcpServers: { up: { openapi: join(folder, "api.json"), url: base } } });
  const host = await connect(url, "modern");
  await use(host, "postAlerts", {
    body: ["disk", "cpu"].map((alertname) => ({ labels: { alertname, env: "test" } })),
  });
  const matchers = [{ name: "alertname", value: "disk", isRegex: false }];
  const times = { startsAt: new Date(), endsAt: new Date(Date.now() + 3_600_000) };
  const [made] = await use(host, "postSilences", {
    body: { matchers, ...times, createdBy: "test", comment: "known" },
  });
  const { silenceID } = JSON.parse(made!);
  const [alerts] = await use(host, "getAlerts", { filter: ['alertname="disk"', 'env="test"'] });
  expect(JSON.parse(alerts!)).toMatchObject([{ status: { silencedBy: [silenceID] } }]);
  expect(await use(host, "deleteSilence", { silenceID })).toEqual(["HTTP 200 OK"]);
}, 60_000);
