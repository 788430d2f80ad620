import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { connect, ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { described, jsonBody, query, serveApi, startApi, type Seen } from "./support.js";

const LIST = ["a b", "c,d"];
const MAP = { R: 1, G: "x/y" };
const BIG = "9007199254740993123";
const ONE_GET = described({
  "/a": {
    get: { operationId: "op", parameters: [query("page", { schema: { type: "integer" } }), query("q")] },
  },
});

const STYLES = [
  ["query", "form", true, LIST, "/p?v=a%20b&v=c%2Cd"],
  ["query", "form", false, LIST, "/p?v=a%20b,c%2Cd"],
  ["query", "form", true, MAP, "/p?R=1&G=x%2Fy"],
  ["query", "form", false, MAP, "/p?v=R,1,G,x%2Fy"],
  ["query", "spaceDelimited", false, [1, 2], "/p?v=1%202"],
  ["query", "pipeDelimited", false, [1, 2], "/p?v=1%7C2"],
  ["query", "deepObject", true, { a: { b: true } }, "/p?v%5Ba%5D%5Bb%5D=true"],
  ["query", "form", true, "é&x=#", "/p?v=%C3%A9%26x%3D%23"],
  ["query", "form", true, null, "/p"],
  ["path", "simple", false, LIST, "/p/a%20b,c%2Cd"],
  ["path", "simple", true, MAP, "/p/R=1,G=x%2Fy"],
  ["path", "label", true, [1, 2], "/p/.1.2"],
  ["path", "matrix", false, [1, 2], "/p/;v=1,2"],
  ["path", "matrix", true, [1, 2], "/p/;v=1;v=2"],
  ["path", "matrix", true, MAP, "/p/;R=1;G=x%2Fy"],
  ["path", "simple", false, "a/b?c#d", "/p/a%2Fb%3Fc%23d"],
] as const;

test("each parameter style is written as the specification says", async () => {
  const paths = STYLES.map(([place, style, explode], index) => [
    `/${index}/p${place === "path" ? "/{v}" : ""}`,
    { get: { operationId: `op${index}`, parameters: [{ name: "v", in: place, style, explode }] } },
  ]);
  const { sent } = await serveApi(described(Object.fromEntries(paths)), { slashArguments: ["v"] });
  for (const [index, [, , , v, url]] of STYLES.entries())
    expect((await sent(`op${index}`, { v })).url).toBe(`/${index}${url}`);
});

test("headers, cookies and JSON parameters arrive", async () => {
  const parameters = [
    { name: "X-Ids", in: "header" },
    { name: "theme", in: "cookie" },
    query("where", { content: { "application/json": {} } }),
  ];
  const { sent } = await serveApi(described({ "/a": { get: { parameters } } }));
  const { url, headers } = await sent("get_a", { "X-Ids": [1, 2], theme: "a; b=c", where: { a: 1 } });
  expect(url).toBe("/a?where=%7B%22a%22%3A1%7D");
  expect(headers).toMatchObject({ "x-ids": "1,2", cookie: "theme=a%3B%20b%3Dc" });
  expect(Object.keys(headers).filter((name) => name.startsWith("mcp-"))).toEqual([]);
});

function formOf({ body, headers }: Seen): Promise<FormData> {
  return new Response(body, { headers: { "content-type": headers["content-type"]! } }).formData();
}

test("Swagger's lists and forms work", async () => {
  const list = (name: string, collectionFormat?: string) => query(name, { type: "array", collectionFormat });
  const field = (name: string, type: string) => ({ name, in: "formData", type });
  const { sent } = await serveApi({
    swagger: "2.0",
    basePath: "/v1",
    paths: {
      "/a": {
        get: { parameters: [list("a"), list("b", "multi"), list("c", "pipes")] },
        post: { parameters: [field("name", "string"), field("ids", "array")] },
        put: { parameters: [field("file", "file")] },
      },
    },
  });
  expect((await sent("get_a", { a: [1, 2], b: [1, 2], c: [1, 2] })).url).toBe("/v1/a?a=1,2&b=1&b=2&c=1%7C2");
  const form = await formOf(await sent("post_a", { body: { name: "a&b", ids: [1, 2] } }));
  expect([...form]).toEqual([
    ["name", "a&b"],
    ["ids", "1,2"],
  ]);
  const file = (await formOf(await sent("put_a", { body: { file: { text: "hi" } } }))).get("file") as File;
  expect(await file.text()).toBe("hi");
});

test("multipart, text and binary bodies arrive whole", async () => {
  const files = { type: "array", items: { type: "string", format: "binary" } };
  const taking = (type: string, schema?: object) => ({ requestBody: { content: { [type]: { schema } } } });
  const { sent, host } = await serveApi(
    described({
      "/a": {
        post: taking("multipart/form-data", { properties: { files, meta: { type: "object" } } }),
        put: taking("image/*"),
        patch: taking("application/xml", { type: "object" }),
      },
    }),
  );
  const bytes = Buffer.from([0, 255, 13, 10]);
  const base64 = bytes.toString("base64");
  const uploads = [
    { filename: 'é".bin\r\nX: y', base64 },
    { text: "two", contentType: "text/csv" },
  ];
  const form = await formOf(await sent("post_a", { body: { files: uploads, meta: { a: 1 } } }));
  const [first, second] = form.getAll("files") as File[];
  expect([first!.name, Buffer.from(await first!.arrayBuffer())]).toEqual(['é".bin\r\nX: y', bytes]);
  expect([second!.type, await second!.text(), form.get("meta")]).toEqual(["text/csv", "two", '{"a":1}']);
  expect(await sent("put_a", { body: { base64, contentType: "image/png" } })).toMatchObject({
    body: bytes,
    headers: { "content-type": "image/png" },
  });
  expect(String((await sent("patch_a", { body: "<a/>" })).body)).toBe("<a/>");
  expect((await host.call("put_a", { body: { base64: "data:image/png;base64,AA" } })).isError).toBe(true);
});

test.each(ERAS)("large integers arrive whole in both directions, for a %s host", async (era) => {
  const post = { operationId: "op", parameters: [query("q")], requestBody: jsonBody({}) };
  const { api, gateway } = await serveApi(described({ "/a/{id}": { post } }));
  api.reply = (response, { body }) =>
    response.writeHead(200, { "content-type": "application/json" }).end(body);
  const host = await connect(gateway.url, era);
  const message = host.message("tools/call", {
    name: "op",
    arguments: { id: "N", q: "N", body: { n: "N" } },
  });
  const { messages } = await host.post(message, { body: JSON.stringify(message).replaceAll('"N"', BIG) })
    .ended;
  expect(api.seen[0]!.url).toBe(`/a/${BIG}?q=${BIG}`);
  expect(messages[0].result.content).toEqual([{ type: "text", text: `{"n":${BIG}}` }]);
});

test("a reply becomes the content that suits its type", async () => {
  const { api, host } = await serveApi(ONE_GET);
  const contentOf = async (status: number, headers: object, body?: Buffer | string) => {
    api.reply = (response) => response.writeHead(status, { ...headers }).end(body);
    return (await host.call("op")).content;
  };
  const bytes = Buffer.from([137, 80, 0]);
  const data = bytes.toString("base64");
  const typed = (type: string) => ({ "content-type": type });
  const text = (value: string) => [{ type: "text", text: value }];
  expect(await contentOf(200, typed("image/png"), bytes)).toEqual([
    { type: "image", data, mimeType: "image/png" },
  ]);
  expect(await contentOf(200, typed("audio/wav"), bytes)).toEqual([
    { type: "audio", data, mimeType: "audio/wav" },
  ]);
  expect(await contentOf(200, typed("image/tiff"), bytes)).toMatchObject([
    { type: "resource", resource: { blob: data, mimeType: "image/tiff" } },
  ]);
  expect(await contentOf(200, typed("application/octet-stream"), "é")).toEqual(text("é"));
  expect(await contentOf(200, typed("text/csv; charset=iso-8859-1"), Buffer.from([0xe9]))).toEqual(text("é"));
  expect(await contentOf(200, { "content-encoding": "gzip" }, gzipSync("small"))).toEqual(text("small"));
  expect(await contentOf(204, {})).toEqual(text("HTTP 204 No Content"));
  const long = '"é\n'.repeat(500_000);
  expect((await contentOf(200, typed("text/plain"), long))[0].text === long).toBe(true);
});

test.each([400, 401, 403, 404, 422, 429])(
  "a %i is an error result with the API's message, and opens no circuit",
  async (status) => {
    const { api, host } = await serveApi(ONE_GET, { breaker: { failures: 1 } });
    api.reply = (response) =>
      response.writeHead(status, { "retry-after": "3" }).end('{"message":"no such pet"}');
    for (const _ of [1, 2]) {
      const text = expect.stringMatching(`^HTTP ${status} .*"no such pet"}\nretry-after: 3$`);
      expect(await host.call("op")).toMatchObject({ isError: true, content: [{ text }] });
    }
    expect(api.seen).toHaveLength(2);
  },
);

test("a 5xx is reported with its message, is not sent again, and opens the circuit", async () => {
  const { api, host } = await serveApi(ONE_GET, { breaker: { failures: 1 } });
  api.reply = (response) => response.writeHead(500).end("the disk is full");
  expect(JSON.stringify(await host.call("op"))).toContain("HTTP 500: the disk is full");
  expect(JSON.stringify(await host.call("op"))).toContain("circuit");
  expect(api.seen).toHaveLength(1);
});

test("the next page is given as arguments, or else as its link", async () => {
  const { api, host } = await serveApi(ONE_GET);
  const noteFor = async (link: string) => {
    api.reply = (response) => response.writeHead(200, { link, "x-total-count": "9" }).end("[]");
    return (await host.call("op", { q: "a b" })).content[1].text;
  };
  expect(await noteFor('</a?page=1>; rel="prev", </a?q=a+b&page=3>; rel="next"')).toBe(
    'For the next page, call again with "page": 3\nx-total-count: 9',
  );
  expect(await noteFor("</a?after=x>; rel=next")).toContain("link: </a?after=x>; rel=next");
});

test("a redirect is followed only on the origin, and never repeats a write that may have run", async () => {
  const other = await startApi({});
  const { api, host } = await serveApi(described({ "/a": { get: {}, delete: {} } }));
  const redirect = (status: number, location: string) => {
    api.seen.length = 0;
    api.reply = (response, { url }) =>
      url === "/a" ? response.writeHead(status, { location }).end() : response.end("there");
  };
  const textOf = async (tool: string) => (await host.call(tool)).content[0].text;
  redirect(302, "/b");
  expect([await textOf("get_a"), await textOf("delete_a")]).toEqual([
    "there",
    "HTTP 302 Found\nlocation: /b",
  ]);
  expect(api.seen.map(({ method, url }) => method + url)).toEqual(["GET/a", "GET/b", "DELETE/a"]);
  redirect(307, "/b");
  expect(await textOf("delete_a")).toBe("there");
  redirect(307, `${other.origin}/b`);
  expect(await textOf("get_a")).toContain(`location: ${other.origin}/b`);
  expect(other.seen).toEqual([]);
});

test("a write whose connection drops is not sent again, and one that is given up is hung up on", async () => {
  const { api, host } = await serveApi(described({ "/a": { post: {} } }));
  api.reply = (response) => response.destroy();
  expect((await host.call("post_a")).isError).toBe(true);
  expect(api.seen).toHaveLength(1);
  let isClosed = false;
  api.reply = (response) => response.on("close", () => (isClosed = true));
  const call = host.start("tools/call", { name: "post_a" });
  await until(() => expect(api.seen).toHaveLength(2));
  call.hangUp();
  await until(() => expect(isClosed).toBe(true));
});

test("an argument cannot change the path, or name another operation or a credential", async () => {
  const header = (name: string) => ({ name, in: "header" });
  const parameters = [
    ...["Authorization", "Host", "X_Key", "X-Api", "X-HTTP-Method-Override", "X-Note"].map(header),
    ...["filter", "limit", "key"].map((name) => query(name)),
  ];
  const securitySchemes = {
    a: { type: "apiKey", in: "query", name: "key" },
    b: { type: "apiKey", in: "header", name: "X-Api" },
  };
  const { api, host, sent } = await serveApi(
    described(
      {
        "/users/{id}": { get: { operationId: "op", parameters } },
        "/users/{id}/secrets": { get: { tags: ["admin"] } },
        "/users/export": { get: { tags: ["admin"] } },
      },
      { components: { securitySchemes } },
    ),
    { slashArguments: ["id"], excludeTags: ["Admin"], headers: { "X-Key": "mine" } },
  );
  const [tool, ...others] = (await host.result("tools/list")).tools;
  expect([Object.keys(tool.inputSchema.properties), others]).toEqual([
    ["id", "X-Note", "filter", "limit"],
    [],
  ]);
  const ids = [
    "..",
    ".",
    "",
    "/",
    "a/../b",
    "a\\..\\b",
    "%2e%2e",
    "..;",
    "1/secrets",
    "export",
    "export/",
    "EXPORT",
    "\ud800",
    null,
  ];
  const refused = [
    ...ids.map((id) => ({ id })),
    ...[{ KEY: 1 }, { limit: 1 }, { _method: "DELETE" }, { "access.token": 1 }].map((filter) => ({
      id: 1,
      filter,
    })),
    { id: 1, "X-Note": "a\r\nX-Key: theirs" },
    { id: 1, X_Key: "theirs" },
    { id: 1, body: {} },
  ];
  for (const args of refused)
    expect((await host.call("op", args)).content[0].text, JSON.stringify(args)).toMatch(/^Nothing was sent/);
  expect(api.seen).toEqual([]);
  expect(await sent("op", { id: "docs/a..b" })).toMatchObject({
    url: "/users/docs%2Fa..b",
    headers: { "x-key": "mine" },
  });
});

test.each(["application/json", "application/x-www-form-urlencoded", "multipart/form-data"])(
  "a body of %s cannot override the method",
  async (type) => {
    const { sent } = await serveApi(
      described({ "/a": { post: { requestBody: { content: { [type]: {} } } } } }),
    );
    await expect(sent("post_a", { body: { _method: "DELETE" } })).rejects.toThrow("Nothing was sent");
  },
);

test("only an argument that is described as a path may hold a slash", async () => {
  const inPath = (name: string, rest = {}) => ({ parameters: [{ name, in: "path", ...rest }] });
  const { api, host, sent } = await serveApi(
    described({
      "/users/{id}": { get: {} },
      "/files/{filePath}": { get: {} },
      "/marked/{id}": { get: inPath("id", { "x-multi-segment": true }) },
      "/projects/{id}": { get: inPath("id", { description: "The ID or URL-encoded path of the project" }) },
    }),
  );
  for (const id of ["1/undescribed", "1\\undescribed", "1%2Fundescribed", ["1", "2/undescribed"]])
    expect((await host.call("get_users_id", { id })).content[0].text).toContain("may not hold a slash");
  expect(api.seen).toEqual([]);
  expect((await sent("get_files_filePath", { filePath: "a/b" })).url).toBe("/files/a%2Fb");
  for (const name of ["marked", "projects"])
    expect((await sent(`get_${name}_id`, { id: "a/b" })).url).toBe(`/${name}/a%2Fb`);
});
