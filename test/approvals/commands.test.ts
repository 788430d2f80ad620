import http from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { isSamePerson } from "../../src/guards/approvals/request.js";
import { sandbox } from "../cli/support.js";
import { listenOnLoopback } from "../kit/net.js";
import { until } from "../kit/until.js";
import { range } from "../kit/wait.js";
import { APPROVE, CONFIRM, idIn, outwait, startGuarded, textOf } from "./support.js";

test("an approver who is no admin lists, allows and denies calls from the command line", async () => {
  const { host, deploy, origin } = await startGuarded([APPROVE]);
  const alice = await host();
  const ids = [idIn(await deploy(alice, { tag: "\u001b[2J\u200b" })), idIn(await deploy(alice, { n: 2 }))];
  const { run } = sandbox();
  const as = (name: string, ...args: string[]) =>
    run("approvals", ...args, "--url", origin, "--key", `${name}-key`);
  const [listed, asJson, own] = await Promise.all([
    as("bob"),
    as("bob", "--json"),
    as("alice", "allow", ids[0]!),
  ]);
  expect(listed.stdout).toContain(`${ids[0]}  prod/deploy for key:alice\n  waits for group:leads`);
  expect(listed.stdout).toContain('{"tag":"\\u001b[2J\\u200b"}');
  expect(JSON.parse(asJson.stdout).approvals[1]).toMatchObject({ id: ids[1], arguments: { n: 2 } });
  expect([own.code, own.stderr]).toEqual([5, expect.stringContaining("their own call")]);
  const answers = await Promise.all([
    as("bob", "allow", ids[0]!),
    as("bob", "deny", ids[1]!, "--reason", "Too soon"),
  ]);
  expect(answers.map(({ stdout }) => stdout)).toEqual(
    ["approved", "denied"].map((word) => `prod/deploy for key:alice: ${word}.\n`),
  );
  expect(textOf(await deploy(alice, { n: 2 }))).toContain("Too soon");
});

test("with no auth, `call` prints the link, and `approvals allow` confirms it", async () => {
  const { origin } = await startGuarded([CONFIRM], { auth: undefined });
  const { run } = sandbox();
  const call = async () => Object.values(await run("call", "prod__deploy", "--url", origin)).join(" ");
  await run("approvals", "allow", /\?id=(\w+)/.exec(await call())![1]!, "--url", origin);
  expect(await call()).toContain("deployed");
});

async function startChat(status = 200) {
  const posts: Record<string, any[]> = { "/slack": [], "/teams": [] };
  const server = http.createServer(async (request, response) => {
    posts[request.url!]!.push(await json(request));
    response.writeHead(status).end();
  });
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return {
    urls: { slack: `${origin}/slack`, teams: `${origin}/teams` },
    slack: posts["/slack"]!,
    teams: posts["/teams"]!,
  };
}

test("each request is announced once to Slack and Teams, with the caller's text as text", async () => {
  const { urls, slack, teams } = await startChat();
  const { host, clock, deploy } = await startGuarded([{ ...APPROVE, on: ["prod/*"], ...urls }]);
  const alice = await host("alice", "modern", {}, "/prod");
  const read = () =>
    outwait(clock, alice.request("resources/read", { uri: "x:<!channel>[a](b){{DATE()}}\u202e" }));
  const { link } = (await read()).error.data;
  await read();
  await deploy(await host(), { password: "hunter2" });
  await until(() => expect([slack.length, teams.length]).toEqual([2, 2]));
  const start = "key:alice asks to use prod/x:";
  expect(slack[0].blocks.map(({ text }: any) => text)).toEqual([
    { type: "plain_text", text: `${start}&lt;!channel&gt;[a](b){{DATE()}}\\u202e`, emoji: false },
    { type: "mrkdwn", text: `<${link}|Review it>` },
  ]);
  expect(teams[0].attachments[0].content).toMatchObject({
    body: [{}, { inlines: [{ type: "TextRun", text: `${start}<!channel>[a](b){ {DATE()}}\\u202e` }] }],
    actions: [{ url: link }],
  });
  expect(JSON.stringify([slack, teams])).not.toContain("hunter2");
});

test("a channel that fails stops no request, and one caller cannot flood it", async () => {
  const { urls, slack } = await startChat(500);
  const { host, as, logs } = await startGuarded([{ ...APPROVE, slack: urls.slack }]);
  const alice = await host();
  for (const n of range(21)) {
    const calling = alice.call("prod__deploy", { n });
    await as("alice").deny(await as("bob").next());
    await calling;
  }
  await until(() => expect(logs.filter(({ message }) => message.includes("not announced"))).toHaveLength(21));
  expect(slack).toHaveLength(20);
});

test("a key and a person of the same name count as one", () => {
  const key = (name: string) => ({ id: `key:${name}`, groups: [], authenticated: true });
  const user = { subject: "u1", name: "Ann", scopes: [], token: undefined, expiresAt: 0 };
  const ann = { id: "user:https://id.example.com u1", groups: [], authenticated: true, user };
  expect(["ann", "u1", "bob"].map((name) => isSamePerson(ann, key(name)))).toEqual([true, true, false]);
});
