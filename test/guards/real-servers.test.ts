import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { publishedServer, sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { CARD, REDACT_ALL, refuserOf, textIn, TOKEN } from "./support.js";

async function serve(sdk: (typeof SDKS)[number], mcpServers: object, guards: object[]) {
  const client = await sdkHost(sdk, (await runGateway({ mcpServers, guards })).url);
  await client.listTools();
  return (name: string, args: object = {}) => client.callTool({ name, arguments: args });
}

test.each(SDKS)("SDK %s and the filesystem server: writes stay in, secrets stay out", async (sdk) => {
  const root = realpathSync(tempFolder());
  const [repo, old] = [join(root, "repo"), join(root, "repo-old")];
  for (const folder of [repo, old]) mkdirSync(folder);
  const call = await serve(sdk, { files: publishedServer("server-filesystem", root) }, [
    {
      on: ["files/write_file", "files/edit_file", "files/create_directory"],
      when: `!args.path.isUnder('${repo}')`,
      action: "deny",
    },
    {
      on: ["files/move_file"],
      when: `[args.source, args.destination].exists(p, !p.isUnder('${repo}'))`,
      action: "deny",
    },
    { ...REDACT_ALL, patterns: ["\\d{4}x"] },
  ]);
  const env = join(repo, "é 100% (1).env");
  const content = `KEY=${TOKEN}\r\nURL=git@github.com:a/b.git\r\n${"# filler\r\n".repeat(2000)}`;
  expect((await call("files__write_file", { path: env, content })).isError).toBeFalsy();
  expect(readFileSync(env, "utf8")).toBe(content);
  for (const path of [`${old}/a`, `${repo}/../repo-old/a`, "repo-old/a"]) {
    expect(refuserOf(await call("files__write_file", { path, content }))).toBe("guards[0]");
    expect(refuserOf(await call("files__move_file", { source: env, destination: path }))).toBe("guards[1]");
  }
  expect(existsSync(`${old}/a`)).toBe(false);

  const hidden = content.replace(TOKEN, "[redacted]");
  const read = await call("files__read_text_file", { path: env });
  expect([textIn(read), read.structuredContent.content]).toEqual([hidden, hidden]);
  const media = await call("files__read_media_file", { path: env });
  for (const { content: blocks } of [media, media.structuredContent])
    expect(Buffer.from(blocks[0].resource.blob, "base64").toString()).toBe(hidden);

  const data = `iVBORw0KGgoAAAAN${"123x1234x567".repeat(10)}`;
  writeFileSync(join(repo, "a.png"), data, "base64");
  const picture = await call("files__read_media_file", { path: join(repo, "a.png") });
  expect([picture.content[0].data, picture.structuredContent.content[0].data]).toEqual([data, data]);
});

test.each(SDKS)("SDK %s with the memory and everything servers", async (sdk) => {
  const file = join(tempFolder(), "memory.jsonl");
  const servers = {
    memory: { ...publishedServer("server-memory"), env: { MEMORY_FILE_PATH: file } },
    all: { ...publishedServer("server-everything"), env: { KEY: TOKEN } },
  };
  const call = await serve(sdk, servers, [
    {
      on: ["memory/create_entities"],
      when: "args.entities.exists(e, e.entityType == 'patient')",
      action: "deny",
    },
    { on: ["all/get-sum"], when: "args.a + args.b > 100", action: "deny" },
    REDACT_ALL,
  ]);
  const create = (entityType: string) =>
    call("memory__create_entities", {
      entities: [
        { name: "ann@example.com", entityType, observations: [`Pays by\n${CARD}`, "x".repeat(300)] },
      ],
    });
  expect([refuserOf(await create("patient")), refuserOf(await create("client"))]).toEqual([
    "guards[0]",
    undefined,
  ]);
  const graph = await call("memory__read_graph");
  for (const { entities } of [graph.structuredContent, JSON.parse(textIn(graph))])
    expect(entities).toMatchObject([
      {
        name: "redacted@redacted.invalid",
        entityType: "client",
        observations: ["Pays by\n[redacted]", "x".repeat(300)],
      },
    ]);

  expect(JSON.parse(textIn(await call("all__get-env"))).KEY).toBe("[redacted]");
  expect(textIn(await call("all__get-sum", { a: 1, b: 2.5 }))).toContain("3.5");
  expect(refuserOf(await call("all__get-sum", { a: 99, b: 2 }))).toBe("guards[1]");
  expect(textIn(await call("all__trigger-sampling-request", { prompt: TOKEN }))).not.toContain(TOKEN);
});
