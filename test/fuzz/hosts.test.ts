import { stringify } from "node:querystring";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS, exchange } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { slips, soleAnswer } from "./answers.js";
import { mutate, mutations, sample } from "./mutation.js";

const _meta = { progressToken: 1, traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01`, baggage: "a=b" };
const capabilities = { elicitation: { form: {} }, extensions: { "io.modelcontextprotocol/tasks": {} } };
const inputResponses = { q: { action: "accept", content: { a: 1 } } };

function requests(server: string): [string, object][] {
  const [name, uri] = [`${server}__echo`, `${server}+file:///a`];
  const argument = { name: "a", value: "b" };
  return [
    ["initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo: { name: "a", version: "1" } }],
    ["server/discover", {}],
    ["tools/list", { cursor: "AAAA" }],
    ["resources/list", { cursor: "AAAA" }],
    ["tools/call", { name, arguments: { a: 1 }, task: { ttl: 1 }, _meta }],
    ["tools/call", { name, inputResponses, requestState: "AAAA" }],
    ["tools/call", { name: "search_tools", arguments: { query: "echo", limit: 3, server } }],
    ["tools/call", { name: "call_tool", arguments: { name, arguments: { a: 1 } } }],
    ["prompts/get", { name, arguments: { a: "b" }, inputResponses }],
    ["resources/read", { uri, _meta }],
    ["resources/subscribe", { uri }],
    ["resources/unsubscribe", { uri }],
    ["completion/complete", { ref: { type: "ref/prompt", name }, argument }],
    ["completion/complete", { ref: { type: "ref/resource", uri }, argument }],
    ["logging/setLevel", { level: "info" }],
    ["tasks/get", { taskId: "AAAA" }],
    ["tasks/update", { taskId: "AAAA", inputResponses }],
    [
      "subscriptions/listen",
      { notifications: { toolsListChanged: true, resourceSubscriptions: [uri], taskIds: ["A"] } },
    ],
    ["vendor/other", { a: 1 }],
  ];
}

async function fleet() {
  const mcpServers: Record<string, object> = {};
  for (const era of ERAS) {
    const upstream = await startUpstream(era);
    Object.assign(upstream, { prompts: [{ name: "echo" }], resources: [{ name: "a", uri: "file:///a" }] });
    mcpServers[era] = upstream.config;
  }
  return runGateway({ mcpServers, views: { lean: { include: ["*"], search: true } } });
}

test.each(ERAS)("each mutated request of a %s host gets one answer", async (era) => {
  const { url, logs } = await fleet();
  const hosts = await Promise.all(
    ["", "/lean", "/legacy"].map((path) => connect(url + path, era, { capabilities })),
  );
  const header = fc.constantFrom(
    "mcp-session-id",
    "mcp-name",
    "mcp-method",
    "mcp-protocol-version",
    "accept",
    "origin",
  );
  const cases = fc.record({
    host: fc.constantFrom(...hosts),
    request: fc.constantFrom(...ERAS.flatMap(requests)),
    changes: mutations,
    headers: fc.oneof(
      { weight: 6, arbitrary: fc.constant({}) },
      fc.dictionary(
        header,
        fc.oneof(
          fc.string(),
          fc.base64String().map((text) => `=?base64?${text}?=`),
        ),
      ),
    ),
    isBatch: fc.nat(9).map((chance) => chance === 0),
  });
  for (const { host, request, changes, headers, isBatch } of sample(cases, 150)) {
    const text = mutate(host.message(...request), changes);
    const message = JSON.parse(text);
    const given = { ...host.headers(message), "mcp-method": request[0], ...headers };
    let isListening = false;
    const sent = exchange(host.url, {
      body: isBatch ? `[${text}]` : text,
      headers: given,
      onMessage: ({ method }) => (isListening ||= method?.endsWith("acknowledged")) && sent.hangUp(),
    });
    await sent.ended;
    if (!isListening && "id" in message) soleAnswer(sent, text);
  }
  expect(slips(logs)).toEqual([]);
  expect(await hosts[0]!.toolNames()).toEqual(["modern__echo", "legacy__echo"]);
});

test("the admin API refuses odd queries and bodies without failing", async () => {
  const { origin, logs } = await fleet();
  const fields = {
    kind: "tools",
    server: "modern",
    name: "modern__echo",
    q: "e",
    offset: 0,
    limit: 1,
    as: "key:a",
    view: "lean",
  };
  const body = {
    name: fields.name,
    arguments: "{}",
    changes: [{ server: "modern", tool: "echo", digest: "a" }],
  };
  const paths = fc.constantFrom(
    "catalog",
    "definition",
    "calls",
    "changes",
    "call",
    "approve",
    "servers/%/log",
  );
  for (const [path, changes] of sample(fc.tuple(paths, mutations), 60)) {
    const query = stringify(JSON.parse(mutate(fields, changes).replaceAll("\\ud800", "")));
    const isPost = path === "call" || path === "approve";
    const { status, text } = await exchange(`${origin}/admin/api/${path}?${query}`, {
      method: isPost ? "POST" : "GET",
      headers: { origin, "content-type": "application/json" },
      body: isPost ? mutate(body, changes) : undefined,
    }).ended;
    expect([200, 400, 404, 409, 431], `${path} ${text}`).toContain(status);
  }
  expect(slips(logs)).toEqual([]);
});
