import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { publishedServer, sdkHost, SDKS } from "./sdk-hosts.js";

const SERVER = publishedServer("server-everything", "stdio");
const TASK_TOOL = "simulate-research-query";
const ARGUMENTS: Record<string, object> = {
  echo: { message: "héllo\n" },
  "get-annotated-message": { messageType: "error", includeImage: true },
  "get-structured-content": { location: "Chicago" },
  "get-sum": { a: 1, b: 2.5 },
  // Left to its default, this tool would fetch a web page.
  "gzip-file-as-resource": { name: "a.gz", data: "data:text/plain,hello" },
  "trigger-long-running-operation": { duration: 0.02, steps: 2 },
  "trigger-sampling-request": { prompt: "Weather?" },
  "trigger-url-elicitation": { url: "https://example.com/", elicitationId: "visit-1" },
  [TASK_TOOL]: { topic: "python", ambiguous: true },
  "args-prompt": { city: "Oslo" },
  "completable-prompt": { department: "Sales", name: "Eve" },
  "resource-prompt": { resourceType: "Text", resourceId: "1" },
};

/** Takes out the prefixes, the time of day, and the members that every modern result has. */
function comparable({ resultType: _type, ttlMs: _ttl, cacheScope: _scope, _meta, ...result }: any): unknown {
  const {
    "io.modelcontextprotocol/serverInfo": _server,
    "io.modelcontextprotocol/related-task": _task,
    ...meta
  } = _meta ?? {};
  return JSON.parse(JSON.stringify({ ...result, meta }), (key, value) => {
    // Tasks of 2025-11-25 are not offered to hosts.
    if (key === "execution") return undefined;
    if (typeof value !== "string") return value;
    const plain = key === "blob" ? Buffer.from(value, "base64").toString("latin1") : value;
    return plain.replace(/^every(__|\+)/, "").replace(/created at .*/, "created");
  });
}

async function callAsTask(client: any, params: object): Promise<unknown> {
  let last;
  for await (last of client.experimental.tasks.callToolStream(params, undefined, { task: {} }));
  return last.result;
}

/** Every answer that the server has to give, by what was asked. */
async function survey(client: any, isDirect: boolean): Promise<Record<string, any>> {
  const lists = {
    tools: await client.listTools(),
    prompts: await client.listPrompts(),
    resources: await client.listResources(),
    templates: await client.listResourceTemplates(),
  };
  const answers: Record<string, any> = { ...lists };
  const paramsOf = (name: string) => ({ name, arguments: ARGUMENTS[name.replace("every__", "")] ?? {} });
  const keep = (name: string, answer: unknown) => (answers[name.replace(/^every(__|\+)/, "")] = answer);
  for (const { name } of lists.prompts.prompts) keep(name, await client.getPrompt(paramsOf(name)));
  const uris = [
    ...lists.resources.resources.map(({ uri }: any) => uri),
    ...lists.templates.resourceTemplates.map(({ uriTemplate }: any) =>
      uriTemplate.replace("{resourceId}", "3"),
    ),
  ];
  for (const uri of uris) keep(uri, await client.readResource({ uri }));
  for (const { name } of lists.tools.tools) {
    keep(
      name,
      await (isDirect && name === TASK_TOOL
        ? callAsTask(client, paramsOf(name))
        : client.callTool(paramsOf(name))),
    );
    // Switched off again, or their timers would keep the server from exiting.
    if (name.includes("toggle-")) await client.callTool(paramsOf(name));
  }
  answers.gzipped = await client.readResource({ uri: answers["gzip-file-as-resource"].content[0].uri });
  answers["get-env"] = { hasPath: "PATH" in JSON.parse(answers["get-env"].content[0].text) };
  return Object.fromEntries(Object.entries(answers).map(([name, answer]) => [name, comparable(answer)]));
}

test("server-everything answers both SDKs through the gateway as it does directly", async () => {
  const through = async (sdk: (typeof SDKS)[number]) => {
    const { url } = await runGateway({ mcpServers: { every: { ...SERVER, roots: true } } });
    return survey(await sdkHost(sdk, url), false);
  };
  // The server is legacy, so a client pinned to 2026-07-28 has no direct answers of its own to compare with.
  const [direct, old, pinned] = await Promise.all([
    sdkHost("1.x", SERVER).then((client) => survey(client, true)),
    ...SDKS.map(through),
  ]);
  expect(Object.keys(direct)).toEqual(
    expect.arrayContaining([...Object.keys(ARGUMENTS), "get-roots-list", "trigger-elicitation-request"]),
  );
  expect(Object.keys(direct).filter((name) => direct[name].isError)).toEqual([]);
  expect(old, "SDK 1.x").toEqual(direct);
  expect(pinned, "SDK 2.x").toEqual(direct);
}, 60_000);
