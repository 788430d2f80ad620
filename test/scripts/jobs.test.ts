// The bytes that a model reads for three jobs on real servers. docs/scripts.md has the figures and the method.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { publishedServer } from "../eras/sdk-hosts.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { startGitea } from "../kit/gitea.js";
import { connect } from "../kit/raw-host.js";
import { range } from "../kit/wait.js";

const AsyncFunction: any = (async () => {}).constructor;
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
const textOf = ({ content }: any): string => content.map(({ text }: any) => text).join("\n");

interface Job {
  server: object;
  /** Each must find one of the tools that `code` calls. */
  searches: Record<string, string>;
  /** Lets the model see the shape of the data, before it writes `code`. */
  peek: string;
  code: string;
  answer: unknown;
}

async function measure({ server, searches, peek, code, answer }: Job) {
  const views = { lean: { search: true, scripts: true } };
  const { url } = await runGateway({ mcpServers: { up: server }, views });
  const [plain, lean] = [await connect(url, "modern"), await connect(`${url}/lean`, "modern")];

  // The same code makes the plain calls, so that both ways do the same work.
  const bytes = { list: bytesOf((await plain.result("tools/list")).tools), results: 0, script: 0 };
  const call = async (name: string, args: object) => {
    const result = await plain.call(name, args);
    const text = textOf(result);
    bytes.results += Buffer.byteLength(text);
    return {
      text,
      get data() {
        return result.structuredContent ?? JSON.parse(result.content[0].text);
      },
    };
  };
  expect(await new AsyncFunction("call", code)(call)).toEqual(answer);

  bytes.script = bytesOf((await lean.result("tools/list")).tools);
  const read = async (name: string, args: object) => {
    const result = await lean.call(name, args);
    expect(result.isError, textOf(result)).toBeUndefined();
    bytes.script += bytesOf(args) + Buffer.byteLength(textOf(result));
    return textOf(result);
  };
  for (const [query, tool] of Object.entries(searches))
    expect(await read("search_tools", { query })).toContain(`"up__${tool}"`);
  await read("run_script", { code: peek });
  expect(JSON.parse(await read("run_script", { code }))).toEqual(answer);
  console.log(expect.getState().currentTestName, bytes);
  expect(bytes.script).toBeLessThan((bytes.list + bytes.results) / 20);
}

test("count the open issues by label in 50 repositories", { timeout: 300_000 }, async () => {
  const gitea = await startGitea();
  const token = await gitea.addToken(await gitea.addUser("ann"));
  const post = async (path: string, body: object): Promise<any> => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return (
      await fetch(`${gitea.origin}/api/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) })
    ).json();
  };
  await post("/orgs", { username: "acme" });
  const labels = [];
  for (const name of ["bug", "docs", "idea"])
    labels.push(await post("/orgs/acme/labels", { name, color: "#aabbcc" }));
  for (const repo of range(50)) {
    await post("/orgs/acme/repos", { name: `service-${repo}` });
    for (const n of range(4))
      await post(`/repos/acme/service-${repo}/issues`, { title: `Issue ${n}`, labels: [labels[n % 3].id] });
  }
  await measure({
    server: { openapi: `${gitea.origin}/swagger.v1.json`, headers: { Authorization: `Bearer ${token}` } },
    searches: {
      "list an organization's repos": "orgListRepos",
      "list a repository's issues": "issueListIssues",
    },
    peek: `return (await call("up__issueListIssues", { owner: "acme", repo: "service-0" })).data[0]`,
    code: `const counts = {};
for (const { name } of (await call("up__orgListRepos", { org: "acme", limit: 50 })).data) {
  const issues = await call("up__issueListIssues", { owner: "acme", repo: name, state: "open" });
  for (const { labels } of issues.data) for (const { name } of labels) counts[name] = (counts[name] ?? 0) + 1;
}
return counts;`,
    answer: { bug: 100, docs: 50, idea: 50 },
  });
});

test("count the errors by service in 30 log files", async () => {
  const folder = join(tempFolder(), "logs");
  mkdirSync(folder);
  for (const day of range(30)) {
    const line = (n: number) =>
      `2026-06-${day + 1} ${n % 50 === 0 ? "ERROR" : "INFO"} ${["api", "db", "web"][n % 3]} request ${n} took ${(n * 37) % 900} ms`;
    writeFileSync(join(folder, `${day}.log`), range(300).map(line).join("\n"));
  }
  await measure({
    server: publishedServer("server-filesystem", folder),
    searches: { "list directory": "list_directory", "read text file": "read_text_file" },
    peek: `return (await call("up__read_text_file", { path: "${folder}/0.log", head: 5 })).text`,
    code: `const counts = {};
for (const name of (await call("up__list_directory", { path: "${folder}" })).text.match(/\\S+\\.log/g)) {
  const { text } = await call("up__read_text_file", { path: "${folder}/" + name });
  for (const [, service] of text.matchAll(/ERROR (\\w+)/g)) counts[service] = (counts[service] ?? 0) + 1;
}
return counts;`,
    answer: { api: 60, db: 60, web: 60 },
  });
});

test("find who has no manager among 1,000 people in a knowledge graph", async () => {
  const file = join(tempFolder(), "memory.jsonl");
  const people = range(1000).map((n) => ({
    type: "entity",
    name: `Person ${n}`,
    entityType: "person",
    observations: [`Joined in ${2000 + (n % 26)}`, `Works in team ${n % 40}`],
  }));
  const relations = range(1000)
    .filter((n) => n % 250 !== 0)
    .map((n) => ({
      type: "relation",
      from: `Person ${n}`,
      to: `Person ${n - (n % 250)}`,
      relationType: "reports_to",
    }));
  writeFileSync(file, [...people, ...relations].map((each) => JSON.stringify(each)).join("\n"));
  await measure({
    server: { ...publishedServer("server-memory"), env: { MEMORY_FILE_PATH: file } },
    searches: { "read the knowledge graph": "read_graph" },
    peek: `const { data } = await call("up__read_graph"); return [data.entities[0], data.relations[0]]`,
    code: `const { entities, relations } = (await call("up__read_graph")).data;
const managed = new Set(relations.map(({ from }) => from));
return entities.map(({ name }) => name).filter((name) => !managed.has(name));`,
    answer: ["Person 0", "Person 250", "Person 500", "Person 750"],
  });
});
