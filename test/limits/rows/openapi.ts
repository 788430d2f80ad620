// Fixed bounds on a REST API's description, and on the arguments of its tools.
import assert from "node:assert/strict";
import { serveHttp } from "../../kit/net.js";
import { range, waitFor } from "../../kit/wait.js";
import { isServed, refused, served } from "../checks.js";
import { padded } from "../client.js";
import { KIB, MIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

/** Starts a gateway with a server for each of these sets of paths. */
async function serve(trial: Trial, apis: Record<string, object>): Promise<void> {
  const url = await serveHttp((request, response) => request.resume().on("end", () => response.end("done")), {
    maxHeaderSize: MIB,
  });
  const entries = Object.entries(apis).map(([name, paths]) => [
    name,
    { url, openapi: trial.stage.write(`${name}.json`, JSON.stringify({ openapi: "3.1.0", paths })) },
  ]);
  await trial.start({ servers: Object.fromEntries(entries) });
}

function descriptionLimit(name: string, stated: number, pathsOf: (size: number) => object): Limit {
  return {
    name,
    stated,
    memoryMiB: 512,
    async run(trial, size) {
      await serve(trial, { fits: pathsOf(size), over: pathsOf(size + 1) });
      const host = await trial.host();
      await waitFor("its tools", async () => isServed(await host.call({}, "fits__get_0")));
      await waitFor("the cause", () => trial.stage.output.includes(`more than ${size}`));
      assert(!isServed(await host.call({}, "over__get_0")));
    },
  };
}

function argumentLimit(
  name: string,
  stated: number,
  type: string,
  argumentsOf: (size: number) => object,
): Limit {
  return {
    name,
    stated,
    async run(trial, size) {
      const post = { parameters: [{ name: "q", in: "query" }], requestBody: { content: { [type]: {} } } };
      await serve(trial, { api: { "/a": { post } } });
      const host = await trial.host();
      served(await host.call(argumentsOf(size), "api__post_a"));
      await refused(host.call(argumentsOf(size + 1), "api__post_a"), `at most ${size}`);
    },
  };
}

const FORM = "application/x-www-form-urlencoded";

export const OPENAPI: readonly Limit[] = [
  descriptionLimit("OpenAPI: operations", 20_000, (size) =>
    Object.fromEntries(range(size).map((index) => [`/${index}`, { get: {} }])),
  ),
  descriptionLimit("OpenAPI: parameters of an operation", 500, (size) => ({
    "/0": { get: { parameters: range(size).map((index) => ({ name: `p${index}`, in: "query" })) } },
  })),
  argumentLimit("OpenAPI: bytes outside the body", 64 * KIB, FORM, (size) => ({
    q: JSON.parse(padded(size, JSON.stringify)),
  })),
  argumentLimit("OpenAPI: values in a form", 10_000, FORM, (size) => ({ body: { list: range(size) } })),
  argumentLimit("OpenAPI: bytes of a form", MIB, FORM, (size) => ({
    body: JSON.parse(padded(size, (text) => JSON.stringify({ text }))),
  })),
  argumentLimit("OpenAPI: parts of a multipart body", 1000, "multipart/form-data", (size) => ({
    body: { list: range(size) },
  })),
];
