import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test, vi, onTestFinished } from "vitest";
import { convert, described, jsonBody, query } from "./support.js";

const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const namesOf = (description: object | string | Buffer, task?: object) =>
  convert(description, task).tools.map(({ name }) => name);

function bodySchema(schema: object, schemas: object = {}) {
  const description = described(
    { "/a": { post: { requestBody: jsonBody(schema) } } },
    { components: { schemas } },
  );
  return convert(description).tools[0].inputSchema.properties.body;
}

test("a tool is named by its operationId, or by its method and path", () => {
  const paths = {
    "/pets/{id}": { get: {}, delete: { operationId: "pets/delete one" } },
    "/a": { get: { operationId: "same" }, post: { operationId: "same" } },
  };
  expect(namesOf(described(paths))).toEqual([
    "get_pets_id",
    "pets_delete_one",
    expect.stringMatching(/^same_\w{6}$/),
    expect.stringMatching(/^same_\w{6}$/),
  ]);
  const onlyPost = { filter: { includeMethods: ["POST"] } };
  expect(namesOf(described(paths), onlyPost)).toEqual([namesOf(described(paths))[3]]);
});

const YAML = `swagger: 2.0
x-shared: &shared {operationId: list, responses: {200: {description: fine}}}
paths:
  /a:
    get: {<<: *shared}
`;

test.each([
  ["YAML with anchors", YAML],
  ["YAML with a byte order mark and CRLF", `\ufeff${YAML.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${YAML}`, "utf16le")],
  ["JSON with a byte order mark", `\ufeff{"openapi":"3.1.0","paths":{"/a":{"get":{"operationId":"list"}}}}`],
])("%s is read", (_, text) => expect(namesOf(text)).toEqual(["list"]));

test.each([
  ["<!doctype html>", /a web page/],
  ['{"openapi": ', /not valid JSON/],
  ["a: [", /not valid YAML/],
  ["name: x", /no "openapi" or "swagger" key/],
  ["swagger: '1.2'", /version 1.2/],
  ["openapi: 3.0.0", /no operations/],
])("%s is refused with its cause", (text, cause) => expect(() => convert(text)).toThrow(cause));

test("OpenAPI's dialect becomes plain JSON Schema", () => {
  const id = { type: "integer", format: "int64", readOnly: true };
  const Base = { required: ["id", "name"], properties: { id, name: { type: "string", pattern: "\\_" } } };
  const properties = {
    size: { type: "integer", minimum: 0, exclusiveMinimum: true, maximum: 2 ** 63, example: 3 },
    kind: { type: "string", enum: ["a"], nullable: true },
    tags: { type: "array" },
    either: { oneOf: [{ const: 1 }, { type: ["string", "null"] }] },
  };
  expect(bodySchema({ allOf: [ref("Base"), { properties }] }, { Base })).toEqual({
    type: "object",
    required: ["name"],
    properties: {
      name: { type: "string" },
      size: { type: "integer", exclusiveMinimum: 0 },
      kind: { type: ["string", "null"], enum: ["a", null] },
      tags: { type: "array", items: {} },
      either: { anyOf: [{ enum: [1] }, { type: ["string", "null"] }] },
    },
  });
});

test("a recursive schema is written once, and accepts any depth", () => {
  const Node = { properties: { name: { type: "string" }, children: { items: ref("Node") } } };
  const schema = bodySchema(ref("Node"), { Node });
  expect(JSON.stringify(schema).length).toBeLessThan(250);
  const accepts = new Ajv2020().compile(schema);
  expect(accepts({ children: [{ children: [{ name: "deep" }] }] })).toBe(true);
  expect(accepts({ name: 1 })).toBe(false);
});

test("a schema that would unfold to billions keeps its top, in 16 KiB", () => {
  const level = (depth: number) => ({
    properties: Object.fromEntries(
      Array.from({ length: 20 }, (_, index) => [`p${index}`, ref(`L${depth + 1}`)]),
    ),
  });
  const schemas = {
    ...Object.fromEntries(Array.from({ length: 9 }, (_, depth) => [`L${depth}`, level(depth)])),
    L9: {},
  };
  const schema = bodySchema(ref("L0"), schemas);
  expect(Object.keys(schema.properties)).toHaveLength(20);
  expect(JSON.stringify(schema).length).toBeLessThan(16 * 1024);
});

test("a YAML alias that holds itself, or doubles at each step, is no larger", () => {
  const steps = Array.from(
    { length: 40 },
    (_, step) => `x-${step + 1}: &a${step + 1} {allOf: [*a${step}, *a${step}]}`,
  );
  const body = (schema: string) => `{requestBody: {content: {application/json: {schema: ${schema}}}}}`;
  const paths = `paths: {/a: {post: ${body("*a40")}, put: ${body("&self {properties: {next: *self}}")}}}`;
  const { tools } = convert(["openapi: 3.0.0", "x-0: &a0 {type: string}", ...steps, paths].join("\n"));
  expect(tools).toHaveLength(2);
  expect(JSON.stringify(tools).length).toBeLessThan(1000);
});

test("arguments get names that model APIs accept, and that differ", () => {
  const parameters = [
    query("id"),
    query("filter[name]"),
    query("body"),
    query("$top"),
    query("x".repeat(80)),
  ];
  const [{ inputSchema }] = convert(described({ "/a/{id}": { get: { parameters } } })).tools;
  expect(Object.keys(inputSchema.properties)).toEqual([
    "id",
    "id_query",
    "filter_name",
    "body_query",
    "top",
    "x".repeat(64),
  ]);
  expect(inputSchema.required).toEqual(["id"]);
});

test("an operation that cannot be converted costs only itself", () => {
  const { tools, skipped } = convert(
    described({
      "/good": { get: {} },
      "/file": { post: { requestBody: jsonBody({ $ref: "./secrets.json#/a" }) } },
      "/url": { get: { parameters: [{ $ref: "https://other.test/p.json" }] } },
      "/lost": { post: { requestBody: jsonBody(ref("Lost")) } },
      "/away": { get: { servers: [{ url: "https://other.test" }] } },
      "/a/../b": { get: {} },
      "/item": { $ref: "item.yaml" },
    }),
  );
  expect(tools.map(({ name }) => name)).toEqual(["get_good"]);
  expect(Object.fromEntries(skipped.map(({ name, reason }) => [name, reason]))).toEqual({
    post_file: expect.stringContaining("another document"),
    get_url: expect.stringContaining("another document"),
    post_lost: expect.stringContaining("leads to nothing"),
    get_away: "it is at another origin, https://other.test",
    get_a_b: expect.stringContaining('".."'),
    "/item": expect.stringContaining("another document"),
  });
});

test.each([
  [{}, undefined, ""],
  [{ servers: [{ url: "/v1/" }] }, undefined, "/v1"],
  [{ servers: [{ url: "../v2" }] }, undefined, "/v2"],
  [{ servers: [{ url: "https://other.test" }, { url: "http://api.test/v3" }] }, undefined, "/v3"],
  [{ servers: [{ url: "/{v}", variables: { v: { default: "v4" } } }] }, undefined, "/v4"],
  [{ openapi: undefined, swagger: "2.0", basePath: "/v5" }, undefined, "/v5"],
  [{ servers: [{ url: "https://other.test/v1" }] }, "https://mine.test/base/", "/base"],
])("%j with the url %s has the base path %j", (rest, baseUrl, path) => {
  expect(convert(described({ "/a": { get: {} } }, rest), { baseUrl }).basePath).toBe(path);
});

test.each([
  { servers: [{ url: "https://other.test/v1" }] },
  { servers: [{ url: "//api.test:8443" }] },
  { servers: [{ url: "file:///v1" }] },
  { openapi: undefined, swagger: "2.0", host: "other.test" },
])("%j cannot choose the origin", (rest) => {
  expect(() => convert(described({ "/a": { get: {} } }, rest))).toThrow(/another origin.*"url" must name/);
});

test("a description that takes over 20 s to convert is refused", () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 11_000));
  onTestFinished(() => clock.mockRestore());
  expect(convert(described({ "/a": { get: {} } })).tools).toHaveLength(1);
  expect(() => convert(described({ "/a": { get: {}, put: {} } }))).toThrow("take over 20 s");
});
