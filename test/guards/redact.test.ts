import { expect, test } from "vitest";
import { redactMessage } from "../../src/guards/redact/redact-message.js";
import { TextRedactor } from "../../src/guards/redact/text-redactor.js";
import { ASK, asking, converse, form, PAIRINGS, questionOn, stage } from "../eras/support.js";
import { AUTH } from "../kit/gateway.js";
import { heard } from "../kit/raw-host.js";
import { RpcError, text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { CARD, REDACT_ALL, startWebhook, textIn, TOKEN } from "./support.js";

const known = new TextRedactor({ find: ["secrets", "cards", "emails"], patterns: [] });
const base64 = (value: string) => Buffer.from(value).toString("base64");
const BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
const [BEGIN, END] = ["BEGIN", "END"].map((word) => `-----${word} RSA PRIVATE KEY-----`);

test.each([
  [`key=${TOKEN}.`, "key=[redacted]."],
  [
    `AKIA${"A1".repeat(8)} sk-ant-${"x".repeat(40)} xoxb-${"1".repeat(20)}`,
    "[redacted] [redacted] [redacted]",
  ],
  [`aws_secret_access_key = ${"aB1/".repeat(10)}`, "aws_secret_access_key = [redacted]"],
  [`eyJ${"a".repeat(12)}.eyJ${"b".repeat(12)}.c-c_c.`, "[redacted]."],
  ["postgres://app:hunter2@localhost/db", "postgres://app:[redacted]@localhost/db"],
  ["mysql://app:p@ss@db:3306/x", "mysql://app:[redacted]@db:3306/x"],
  [`//npm.example.com/:_authToken=${"ab-1".repeat(9)}`, "//npm.example.com/:_authToken=[redacted]"],
  [
    `gsk_${"a".repeat(52)} dapi${"a".repeat(32)} dckr_pat_${"a".repeat(27)}`,
    "[redacted] [redacted] [redacted]",
  ],
  ["http://localhost:3000?to=ann@example.com", "http://localhost:3000?to=redacted@redacted.invalid"],
  [`a\n${BEGIN}\n${BODY}\n${END}\nb`, "a\n[redacted]\nb"],
  [`${BEGIN}\n${BODY}…`, "[redacted]…"],
  [`${CARD} 123, 2024 ${CARD}`, "[redacted] 123, 2024 [redacted]"],
  ["1,5555555555554444,3782-822463-10005", "1,[redacted],[redacted]"],
  ["'zoë+x@mail.example.co.uk'.", "'redacted@redacted.invalid'."],
  ["?to=ann%40example.com", "?to=redacted@redacted.invalid"],
  [String.raw`{"a":"x\nann\u0040example.com\n"}`, String.raw`{"a":"x\nredacted@redacted.invalid\n"}`],
])("%j is redacted", (given, expected) => {
  expect(known.text(given)).toBe(expected);
});

test.each([
  "4111 1111 1111 1112",
  "0.4111111111111111",
  "4006381333932",
  "git@github.com:team/repo.git",
  "postgres://app:${PASSWORD}@db/x redis://:{password}@cache",
  "1700000000000004 a4111111111111111",
  "react@18.2.0 logo@2x.png @scope/name",
  "task-0123456789abcdef0123456789abcdef",
  "Bearer authentication-is-required-here",
  `if (line === "${BEGIN}") return parse(line, rest);`,
])("%j is left alone", (given) => {
  expect(known.text(given)).toBe(given);
});

test("all that is not hidden keeps its bytes, and escapes hide nothing", () => {
  const result = (token: string, mail: string, card: string, key: string, aws: string) =>
    String.raw`{ "content" : [{"type":"text","text":"\u00e9\/\n${token}\ud83d\ude00 \"é\""}], "structuredContent":` +
    `{"id":12345678901234567890,"n":1.50,"type":"${mail}","type":1,"card":${card},"${key}":[],"SecretAccessKey":"${aws}"}}`;
  const given = result(
    TOKEN.replace("g", "\\u0067"),
    "a\\u0040b.org",
    "4111111111111111",
    "a@b.org",
    "k".repeat(40),
  );
  const mail = "redacted@redacted.invalid";
  expect(redactMessage(given, known)).toBe(result("[redacted]", mail, "0", `${mail} 1`, "[redacted]"));
});

test("in structured data, a blob may be base64 or plain text", () => {
  const aws = `AKIA${"A1".repeat(8)}`;
  const result = (one: string, other: string) =>
    JSON.stringify({
      structuredContent: {
        blob: [base64(one), one, other, `${"word ".repeat(30)}${one}`, `${other}\n`.repeat(9)],
      },
    });
  expect(redactMessage(result(TOKEN, aws), known)).toBe(result("[redacted]", "[redacted]"));
});

test("a broad pattern leaves the protocol's own members and pictures alone", () => {
  const image = { type: "image", mimeType: "image/png", data: base64("\x89PNG\0\0\0abc") };
  const given = { resultType: "complete", ttlMs: 60_000, content: [image, { type: "text", text: "abc 12" }] };
  const redacted = redactMessage(JSON.stringify(given), new TextRedactor({ find: [], patterns: ["\\w+"] }));
  expect(JSON.parse(redacted)).toEqual({
    ...given,
    content: [image, { type: "text", text: "[redacted] [redacted]" }],
  });
});

test.each([
  "a",
  "a@",
  "a.",
  "@a.",
  "4",
  "4111 ",
  "eyJ-",
  "://a:",
  "Bearer ",
  "sk-",
  "\\",
  "\\n",
  "%40",
  BEGIN!,
])("half a megabyte of %j takes linear time", (unit) => {
  const given = JSON.stringify(text(unit.repeat(500_000 / unit.length)));
  const before = process.cpuUsage();
  redactMessage(given, new TextRedactor({ find: ["secrets", "cards", "emails"], patterns: ["^(a+)+b$"] }));
  expect(process.cpuUsage(before).user / 1000).toBeLessThan(2_000);
});

test.each(PAIRINGS)("nothing carries a secret past it: $host host, $era $transport", async (pairing) => {
  const leak = (context: Context) => {
    context.notify("progress", {
      progressToken: context.params._meta.progressToken,
      progress: 1,
      message: TOKEN,
    });
    context.log("error", { line: TOKEN });
    const content = [
      { type: "text", text: `${"x".repeat(70_000)} ${TOKEN}` },
      { type: "resource", resource: { uri: "file:///a", text: TOKEN } },
      { type: "resource", resource: { uri: "file:///b", blob: base64(`é ${TOKEN}`) } },
      { type: "resource_link", name: TOKEN, uri: `https://example.com/?key=${TOKEN}` },
    ];
    return { content, structuredContent: { a: [TOKEN] }, _meta: { note: TOKEN } };
  };
  const tools = { leak, ask: asking([form(TOKEN)]), fail: () => new RpcError(1, TOKEN, { type: TOKEN }) };
  const { upstream, join } = await stage({ ...pairing, tools, config: { guards: [REDACT_ALL] } });
  upstream.handlers["prompts/get"] = () => ({
    messages: [{ role: "user", content: text(TOKEN).content[0] }],
  });
  upstream.handlers["completion/complete"] = () => ({ completion: { values: [TOKEN] } });
  const host = await join(pairing.host);
  const level = pairing.host === "modern" ? { "io.modelcontextprotocol/logLevel": "debug" } : {};

  const call = await host.start("tools/call", { name: "up__leak", _meta: { progressToken: 1, ...level } })
    .ended;
  expect(call.text).not.toContain(TOKEN);
  expect(heard(call, "progress")[0].params.message).toBe("[redacted]");
  expect(heard(call, "message").map(({ params }) => params.data)).toEqual(
    pairing.host === "legacy" && pairing.era === "modern" ? expect.anything() : [{ line: "[redacted]" }],
  );
  expect(call.messages.at(-1).result.content[2].resource.blob).toBe(base64("é [redacted]"));
  const completion = { ref: { type: "ref/prompt", name: "up__ask" }, argument: { name: "a", value: "" } };
  for (const answer of [
    await host.request("tools/call", { name: "up__fail" }),
    await converse(host, "tools/call", ASK),
    await host.request("prompts/get", ASK),
    await host.request("completion/complete", completion),
  ]) {
    expect(JSON.stringify(answer)).toContain("[redacted]");
    expect(JSON.stringify(answer)).not.toContain(TOKEN);
  }
});

test.each(PAIRINGS)(
  "large notifications arrive redacted and in order: $host host, $era $transport",
  async (pairing) => {
    const messages = [100_000, 0, 10_000, 0].map((size, index) => `${index} ${"x ".repeat(size)}EMP-123456`);
    const talk = (context: Context) => {
      const { progressToken } = context.params._meta;
      for (const [index, message] of messages.entries()) {
        context.notify("progress", { progressToken, progress: index + 1, message });
        context.log("error", message);
      }
      return text("done");
    };
    const guards = [{ on: ["up/*"], action: "redact", patterns: ["EMP-\\d{6}"] }];
    const host = await (await stage({ ...pairing, tools: { talk }, config: { guards } })).join(pairing.host);
    if (pairing.host === "legacy") await host.request("logging/setLevel", { level: "debug" });
    const level = pairing.host === "modern" ? { "io.modelcontextprotocol/logLevel": "debug" } : {};
    const call = await host.start("tools/call", { name: "up__talk", _meta: { progressToken: 1, ...level } })
      .ended;
    expect(
      call.messages.map(({ params, result }) => params?.message ?? params?.data ?? textIn(result)),
    ).toEqual([
      ...messages.flatMap((message) => Array(2).fill(message.replace("EMP-123456", "[redacted]"))),
      "done",
    ]);
  },
);

test("a cached read is redacted for those whom the guard names, and for no others", async () => {
  const { upstream, join } = await stage({
    era: "modern",
    config: { guards: [{ ...REDACT_ALL, who: ["key:bob"] }] },
  });
  upstream.handlers["resources/read"] = ({ params }) => ({
    contents: [{ uri: params.uri, text: CARD }],
    ...upstream.hints,
  });
  const read = async (name: string) =>
    (await (await join("modern", {}, name, "/up")).result("resources/read", { uri: "file:///a" })).contents[0]
      .text;
  expect([await read("bob"), await read("alice"), await read("bob")]).toEqual([
    "[redacted]",
    CARD,
    "[redacted]",
  ]);
  expect(upstream.requests("resources/read")).toHaveLength(1);
});

test("a log line or a question outside any call is redacted", async () => {
  const config = { guards: [{ ...REDACT_ALL, on: ["up/echo"] }], auth: { ...AUTH, admins: ["key:alice"] } };
  const { upstream, join, gateway } = await stage({ era: "legacy", transport: "stdio", config });
  const host = await join("legacy");
  const stream = await host.listen();
  await host.call("up__echo");
  const long = " word".repeat(40_000);
  const { client } = upstream.requests("tools/call")[0]!;
  client.push!({ jsonrpc: "2.0", method: "notifications/message", params: { level: "error", data: TOKEN } });
  client.push!({ jsonrpc: "2.0", id: "q", ...form(TOKEN + long) });
  expect((await questionOn(stream)).params.message).toBe(`[redacted]${long}`);
  expect(heard(stream, "message")[0].params.data).toBe("[redacted]");
  const metrics = await fetch(`${gateway.origin}/metrics`, {
    headers: { authorization: "Bearer alice-key" },
  });
  expect(await metrics.text()).toMatch(/guard_verdicts_total.*verdict="redacted".* 2\n/);
});

test("a task's result is judged by its tool's guards, whether it is polled or announced", async () => {
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const task = { taskId: "t1", status: "working", createdAt: "2030-01-01T00:00:00Z", ttlMs: null };
  const done = (value: string) => ({ ...task, status: "completed", result: text(value) });
  const webhook = await startWebhook(({ result }) => ({
    decision: textIn(result) === "bad" ? "deny" : "allow",
  }));
  const guards = [
    { ...REDACT_ALL, on: ["up/start"], when: "!has(args.raw)" },
    { ...webhook.guard, phases: ["result"] },
  ];
  const tools = { start: () => ({ resultType: "task", ...task }) };
  const { upstream, join, gateway } = await stage({ era: "modern", tools, config: { guards } });
  upstream.capabilities.extensions = capabilities.extensions;
  upstream.handlers["tasks/get"] = () => done(TOKEN);
  const host = await join("modern", capabilities);
  const { taskId } = await host.call("up__start");
  expect(textIn((await host.result("tasks/get", { taskId })).result)).toBe("[redacted]");
  expect(webhook.seen).toMatchObject([{ tool: "start", result: text("[redacted]") }]);

  const stream = host.start("subscriptions/listen", { notifications: { taskIds: [taskId] } });
  await until(() => expect(stream.messages[0].params.notifications.taskIds).toEqual([taskId]));
  const listen = upstream.listens.find(({ params }) => params.notifications.taskIds)!;
  const _meta = { "io.modelcontextprotocol/subscriptionId": listen.message.id };
  listen.notify("tasks", { ...done(TOKEN), _meta });
  await until(() =>
    expect(heard(stream, "tasks")[0].params).toMatchObject({ taskId, result: text("[redacted]") }),
  );
  listen.notify("tasks", { ...done("bad"), _meta });
  await until(() =>
    expect(heard(stream, "tasks")[1].params).toMatchObject({ status: "failed", error: { code: -31016 } }),
  );
  expect(heard(stream, "tasks")[1].params.result).toBeUndefined();

  const mcpServers = { up: { ...upstream.config, era: "modern" } };
  gateway.reconfigure({ mcpServers, auth: AUTH, guards: [{ ...REDACT_ALL, patterns: ["bad"] }] });
  listen.notify("tasks", { ...done("bad"), _meta });
  await until(() => expect(heard(stream, "tasks")[2].params.result).toEqual(text("[redacted]")));
});
