import { expect, test } from "vitest";
import { Json } from "../../src/json/json.js";
import { JsonReader } from "../../src/json/reader.js";
import { JsonRedactor } from "../../src/upstream/json-redactor.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream, UPSTREAMS, type Upstream } from "../kit/upstream.js";

const TOKEN = "sk/9fQ2xLm7Tz4Rb8Wc+1Hd=";

const withToken = ({ config }: Upstream) => ({
  ...config,
  ...(config.command ? { env: { API_TOKEN: TOKEN } } : { headers: { "x-api-key": TOKEN } }),
});

async function serve(up: object) {
  const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
  return connect(url, "modern", { key: "alice-key", capabilities: { elicitation: { form: {} } } });
}

test.each(UPSTREAMS)("a $era $transport upstream's token reaches no caller", async ({ era, transport }) => {
  const upstream = await startUpstream(era, transport);
  const said = `it is ${TOKEN}`;
  const question = { message: said, requestedSchema: { type: "object", properties: {} } };
  upstream.addTool("result", () => ({ ...text(said), structuredContent: { [TOKEN]: [said] } }), {
    description: said,
  });
  upstream.addTool("progress", (context) => {
    context.notify("progress", {
      progressToken: context.params._meta.progressToken,
      progress: 1,
      message: said,
    });
    return text("done");
  });
  upstream.addTool("ask", (context) =>
    era === "legacy"
      ? context.ask("elicitation/create", question)
      : {
          resultType: "input_required",
          inputRequests: { q: { method: "elicitation/create", params: question } },
        },
  );
  upstream.prompts.push({ name: "p" });
  upstream.handlers["prompts/get"] = () => ({
    messages: [{ role: "user", content: { type: "text", text: said } }],
  });
  upstream.handlers["resources/read"] = ({ params }) => ({ contents: [{ uri: params.uri, text: said }] });
  const alice = await serve(withToken(upstream));
  for (const [method, params] of [
    ["tools/list", {}],
    ["tools/call", { name: "up__result" }],
    ["tools/call", { name: "up__progress", _meta: { progressToken: 1 } }],
    ["tools/call", { name: "up__ask" }],
    ["prompts/get", { name: "up__p" }],
    ["resources/read", { uri: "up+file:///a" }],
  ] as const) {
    const seen = JSON.stringify((await alice.start(method, params).ended).messages);
    expect(seen).toContain("it is [redacted]");
    expect(seen).not.toContain("9fQ2xLm7");
  }
});

test("the result of a legacy server's task is redacted", async () => {
  const upstream = await startUpstream("legacy");
  const task = { taskId: "t", status: "completed", createdAt: "", lastUpdatedAt: "", ttl: null };
  upstream.addTool("job", () => ({ task }), { execution: { taskSupport: "required" } });
  upstream.handlers["tasks/get"] = () => task;
  upstream.handlers["tasks/result"] = () => text(TOKEN);
  expect(textOf(await (await serve(withToken(upstream))).call("up__job"))).toBe("[redacted]");
});

test("words, short values, ids and folders stay in results", async () => {
  const upstream = await startUpstream("modern", "stdio");
  const kept = {
    DB_PASSWORD: "postgres",
    ADMIN_PASSWORD: "production-database",
    SHORT_TOKEN: "a1B2c3D4e5F6g7H",
    DATABASE_ID: "8f14e45fceea167a5a36dedd4bea2543",
    DATA_DIR: "/srv/c9f0f895fb98ab9159f51fd0297e236d",
  };
  const hidden = { GITLAB: "glpat-x7Kd9sLq2Vm4Tn8Bw3Zc", SESSION_ID: "45c48cce2e2d7fbdea1afc51c7c6ad26" };
  const env = { ...kept, ...hidden, DATABASE_URL: "postgres://postgres:Zr4-kP9_wX2-mQ7_tY5@db/app" };
  upstream.addTool("env", () => text(env));
  const alice = await serve({ ...upstream.config, env });
  expect(JSON.parse(textOf(await alice.call("up__env")))).toEqual({
    ...kept,
    GITLAB: "[redacted]",
    SESSION_ID: "[redacted]",
    DATABASE_URL: "postgres://postgres:[redacted]@db/app",
  });
});

test("results are left alone without auth, until a reload sets it", async () => {
  const upstream = await startUpstream("modern");
  upstream.addTool("leak", () => text(TOKEN));
  const mcpServers = { up: withToken(upstream) };
  const { url, reconfigure } = await runGateway({ mcpServers });
  expect(textOf(await (await connect(url, "modern")).call("up__leak"))).toBe(TOKEN);
  reconfigure({ mcpServers, auth: AUTH });
  expect(textOf(await (await connect(url, "modern", { key: "bob-key" })).call("up__leak"))).toBe(
    "[redacted]",
  );
});

const redactor = new JsonRedactor([TOKEN]);
const parse = (json: string) => Json.parse(Buffer.from(json), 10);

test.each([
  TOKEN.replace("/", "\\/"),
  TOKEN.replace("L", "\\u004c"),
  TOKEN.replace(/./g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`),
  TOKEN.replace("/", "\\\\/"),
  TOKEN.replace("+", "\\\\u002B"),
  TOKEN.replace("=", "\\\\u003d"),
  encodeURIComponent(TOKEN),
])("%s is hidden, and the bytes around it are kept", (spelling) => {
  const around = (value: string) =>
    `{"n": 12345678901234567890, "a\\"\\\\": "\\u00e9é", "${value}": ["${value}"]}`;
  expect((redactor.json(parse(around(spelling))) as Json).toString()).toBe(around("[redacted]"));
});

test("a value without a secret is the same value", () => {
  for (const json of [parse('{"a": "\\u003cb>"}'), parse('{"a": "9fQ2xLm7Tz4Rb8Wc \\u0041"}')])
    expect(redactor.json(json)).toBe(json);
});

test("a secret is found wherever a large message was cut", () => {
  for (const spelling of [TOKEN, TOKEN.replace("L", "\\u004c")]) {
    const bytes = Buffer.from(`{"text":"${"x".repeat(70_000)}${spelling}"}`);
    for (let cut = bytes.length - 35; cut < bytes.length - 3; cut++) {
      const pieces = [bytes.subarray(0, cut), bytes.subarray(cut, cut + 2), bytes.subarray(cut + 2)];
      const json = redactor.json(new JsonReader(10, true).read(pieces)) as Json;
      expect(json.toString().slice(-13)).toBe('x[redacted]"}');
    }
  }
});

test.each([
  ["Z_PWD", "$", "q7#Lm2%Vx9!Rt4@Zp8&k"],
  ["Z_DSN", "Server=db;Uid=app;Pwd=$", "q7Lm2-Vx9Rt4-Zp8kk3"],
  ["Z_GL", "$", "glpat-xY3k_9QmZ-7fLp2Wv8Rt"],
  ["API_KEYS", "0a1b2c3d4e5f60718293,$", "9f8e7d6c5b4a39281706"],
])("a generated value in %s is hidden, whatever the variable is called", async (name, form, secret) => {
  const upstream = await startUpstream("legacy", "stdio");
  const plain = { BUCKET: "myApp-v2-prodEast1", MODEL: "claude-3-5-sonnet-20241022" };
  const host = await serve({ ...upstream.config, env: { ...plain, [name]: form.split("$").join(secret) } });
  const echoed = JSON.parse(textOf(await host.call("up__echo", { ...plain, secret })));
  expect(echoed.arguments).toEqual({ ...plain, secret: "[redacted]" });
});
