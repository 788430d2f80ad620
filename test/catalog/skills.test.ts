import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, type Era, type RawHost } from "../kit/raw-host.js";
import { RpcError } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const EXTENSION = "io.modelcontextprotocol/skills";
const DIRECTORY = "resources/directory/read";
const digestOf = (text: string) => `sha256:${createHash("sha256").update(text).digest("hex")}`;

/** A server whose skills each have a SKILL.md and one more file. Its `version` is in every file. */
async function skillServer(era: Era, names: string[], settings: object = {}) {
  const up = await startUpstream(era, "http");
  const state = { version: 1 };
  const hints = era === "modern" ? up.hints : {};
  const textOf = (uri: string) => `\uFEFF${uri} at ${up.config.url}, é ${state.version}\r\n`;
  const skills = () =>
    names.map((name) => ({
      uri: `skill://${name}/SKILL.md`,
      frontmatter: { name, description: "See skill://refunds/SKILL.md", license: null },
      resources: ["SKILL.md", "forms/a.md"]
        .map((path) => `skill://${name}/${path}`)
        .map((uri) => ({ uri, digest: digestOf(textOf(uri)), size: Buffer.byteLength(textOf(uri)) })),
    }));
  up.capabilities.extensions = { [EXTENSION]: settings };
  up.handlers["skills/list"] = () => ({ skills: skills(), ...hints });
  up.handlers["skills/get"] = ({ params }) => {
    const skill = skills().find(({ uri }) => uri === params.uri);
    return skill ? { skill, ...hints } : new RpcError(-32602);
  };
  up.handlers["resources/read"] = ({ params: { uri } }) => ({
    contents: [{ uri, text: textOf(uri) }],
    ...hints,
  });
  return Object.assign(up, { state, skills });
}

const listed = async (host: RawHost): Promise<any[]> => (await host.result("skills/list")).skills;
const urisIn = (items: any[]): string[] => items.map(({ uri }) => uri);

async function verify(host: RawHost, skill: any): Promise<void> {
  expect(urisIn(skill.resources)).toEqual([skill.uri, skill.uri.replace("SKILL.md", "forms/a.md")]);
  for (const { uri, digest, size } of skill.resources) {
    const [content] = (await host.result("resources/read", { uri })).contents;
    expect([content.uri, digestOf(content.text), Buffer.byteLength(content.text)]).toEqual([
      uri,
      digest,
      size,
    ]);
  }
}

describe.each(ERAS.flatMap((hostEra) => ERAS.map((era) => ({ hostEra, era }))))(
  "a $hostEra host and $era servers",
  ({ hostEra, era }) => {
    test("skills are merged, namespaced and cached, and their digests verify", async () => {
      const [a, b] = [await skillServer(era, ["refunds"]), await skillServer(era, ["refunds", "b"])];
      const plain = await startUpstream(era, "http");
      const { url } = await runGateway({ mcpServers: { a: a.config, b: b.config, plain: plain.config } });
      const host = await connect(url, hostEra);
      const { capabilities } = host.greeting ?? (await host.result("server/discover"));
      expect(capabilities.extensions[EXTENSION]).toEqual({ directoryRead: true });

      const skills = await listed(host);
      expect(urisIn(skills)).toEqual(
        ["a/refunds", "b/refunds", "b/b"].map((path) => `skill://${path}/SKILL.md`),
      );
      expect(skills[0].frontmatter).toEqual(a.skills()[0]!.frontmatter);
      for (const skill of skills) {
        await verify(host, skill);
        expect((await host.result("skills/get", { uri: skill.uri })).skill).toEqual(skill);
      }
      // As a server's instructions name it, with and without the prefix that the gateway's heading gives.
      for (const uri of ["a+skill://refunds/SKILL.md", "skill://b/SKILL.md"])
        await verify(host, (await host.result("skills/get", { uri })).skill);
      for (const uri of ["refunds", "a/none", "plain/refunds"].map((path) => `skill://${path}/SKILL.md`))
        expect((await host.request("skills/get", { uri })).error.code).toBe(-32602);

      const own = await connect(`${url}/b`, hostEra);
      expect(await listed(own)).toEqual(b.skills());
      await verify(own, (await own.result("skills/get", { uri: "skill://b/SKILL.md" })).skill);
      expect(b.requests("skills/list")).toHaveLength(1);
      expect(plain.received.filter(({ message }) => message.method.startsWith("skills/"))).toEqual([]);
    });

    test("rules and views withhold a skill, its entry, its files and its directories", async () => {
      const up = await skillServer(era, ["open", "closed", "partly"]);
      const deny = ["up/skill://closed/*", "up/skill://partly/forms/*"];
      const { url } = await runGateway({
        auth: AUTH,
        mcpServers: { up: up.config },
        access: [
          { who: ["*"], allow: ["*"] },
          { who: ["key:bob"], deny },
        ],
        views: { some: { include: ["up/skill://open/*"] } },
      });
      const as = (name: string, path = "") => connect(url + path, hostEra, { key: `${name}-key` });
      expect(await listed(await as("alice"))).toHaveLength(3);
      for (const [host, root] of [
        [await as("bob"), "skill://up/"],
        [await as("bob", "/up"), "skill://"],
        [await as("alice", "/some"), "skill://up/"],
      ] as const) {
        expect(urisIn(await listed(host))).toEqual([`${root}open/SKILL.md`]);
        const { cacheScope } = await host.result("skills/get", { uri: `${root}open/SKILL.md` });
        expect(cacheScope).toBe(hostEra === "modern" ? "private" : undefined);
        expect((await host.result(DIRECTORY, { uri: `${root}open` })).resources).toHaveLength(2);
        for (const [method, path] of [
          ["skills/get", "closed/SKILL.md"],
          ["skills/get", "partly/SKILL.md"],
          [DIRECTORY, "closed"],
          [DIRECTORY, "partly/forms"],
        ] as const)
          expect((await host.request(method, { uri: root + path })).error.code, path).toBe(-32602);
        expect(await host.request("resources/read", { uri: `${root}closed/SKILL.md` })).toHaveProperty(
          "error",
        );
      }
      const { resources } = await (await as("bob")).result(DIRECTORY, { uri: "skill://up/partly" });
      expect(urisIn(resources)).toEqual(["skill://up/partly/SKILL.md"]);
    });
  },
);

test("a directory is read from a server that offers that, and otherwise from its list", async () => {
  const [a, b] = [
    await skillServer("modern", ["x"], { directoryRead: true }),
    await skillServer("modern", ["x"]),
  ];
  a.handlers[DIRECTORY] = ({ params }) => ({
    resources: [{ uri: `${params.uri}/${params.cursor}`, name: "live" }],
    nextCursor: "3",
  });
  const host = await connect((await runGateway({ mcpServers: { a: a.config, b: b.config } })).url, "modern");
  expect(await host.result(DIRECTORY, { uri: "skill://a/x", cursor: "2" })).toMatchObject({
    resources: [{ uri: "skill://a/x/2" }],
    nextCursor: "3",
  });
  expect(a.requests(DIRECTORY)[0]!.params.uri).toBe("skill://x");
  expect((await host.result(DIRECTORY, { uri: "skill://b/x" })).resources).toEqual([
    { uri: "skill://b/x/SKILL.md", name: "SKILL.md" },
    { uri: "skill://b/x/forms", name: "forms", mimeType: "inode/directory" },
  ]);
  expect((await host.request(DIRECTORY, { uri: "skill://b/x/SKILL.md" })).error.code).toBe(-32602);
  expect(b.requests(DIRECTORY)).toEqual([]);
});

test("after a skill changes, cached files never lag behind the digests that a host is given", async () => {
  const up = await skillServer("modern", ["x"]);
  const host = await connect((await runGateway({ mcpServers: { up: up.config } })).url, "modern");
  const uri = "skill://up/x/SKILL.md";
  const isCurrent = async () =>
    (await listed(host))[0].resources[0].digest === up.skills()[0]!.resources[0]!.digest;
  await verify(host, (await listed(host))[0]);

  up.state.version++;
  await verify(host, (await host.result("skills/get", { uri })).skill);

  await host.listen([uri]);
  for (const announce of [() => up.update("skill://x/SKILL.md"), () => up.announce("resources")]) {
    up.state.version++;
    announce();
    await until(async () => expect(await isCurrent()).toBe(true));
    await verify(host, (await listed(host))[0]);
  }
});

test("a malformed skill costs only itself, and a dynamic one passes", async () => {
  const up = await skillServer("modern", ["x"]);
  const [skill] = up.skills();
  const dynamic = { ...skill, uri: "git://repo/x/SKILL.md", resources: "dynamic" };
  const bad = [{ resources: undefined }, { resources: [{ uri: 1 }] }, { frontmatter: [] }].map(
    (change, index) => ({
      ...skill,
      uri: `skill://${index}/SKILL.md`,
      ...change,
    }),
  );
  up.handlers["skills/list"] = () => ({ skills: [null, ...bad, dynamic] });
  up.handlers["skills/get"] = () => ({ skill: bad[1] });
  const host = await connect((await runGateway({ mcpServers: { up: up.config } })).url, "modern");
  expect(await listed(host)).toEqual([{ ...dynamic, uri: `up+${dynamic.uri}` }]);
  expect((await host.request("skills/get", { uri: "skill://up/1/SKILL.md" })).error.message).toContain(
    "malformed",
  );
});
