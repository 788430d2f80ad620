// Fixed bounds on what is taken apart.
import assert from "node:assert/strict";
import { PUBLIC, type Message } from "../../kit/messages.js";
import { text, tool } from "../../kit/scripted-server.js";
import { objectOf, range } from "../../kit/wait.js";
import { refused, served, textOf } from "../checks.js";
import { WORK } from "../client.js";
import { each, MIB, type Limit } from "../limit.js";

const OLDER = "2025-06-18";
const OPTIONS = 1024;

/** A form of this size is put to an older host, and a larger one is not. */
function olderForm(name: string, stated: number, propertiesOf: (size: number) => object): Limit {
  return {
    name,
    stated,
    async run(trial, size) {
      await trial.start({
        script: {
          "tools/call": ({ arguments: args, inputResponses }) => {
            const requestedSchema = { type: "object", properties: propertiesOf(args!.size!) };
            const form = { method: "elicitation/create", params: { message: "Which?", requestedSchema } };
            return inputResponses ? text("done") : { resultType: "input_required", inputRequests: { form } };
          },
        },
      });
      const host = trial.client("legacy");
      served(await host.initialize(OLDER));
      const first = async (given: number): Promise<Message | undefined> =>
        (await host.send(host.prepare("tools/call", { name: WORK, arguments: { size: given } }))).at(0);
      await refused(first(size + 1), "too large");
      assert.equal((await first(size))?.method, "elicitation/create");
    },
  };
}

/** A result with a block of this size is served, and one with a larger block is not. */
function block(name: string, stated: number, blockOf: (size: number) => object): Limit {
  return {
    name,
    stated,
    async run(trial, size) {
      await trial.start({
        script: { "tools/call": ({ arguments: args }) => ({ content: [blockOf(args!.size!)] }) },
      });
      const host = await trial.host();
      const call = (given: number): Promise<Message> =>
        host.exchange(host.prepare("tools/call", { name: WORK, arguments: { size: given } }));
      served(await call(size));
      await refused(call(size + 1), `at most ${size}`);
    },
  };
}

export const SHAPES: readonly Limit[] = [
  ...each(["message", "params", "_meta"], (place) => ({
    name: "Members that a host may send",
    stated: 1000,
    async run(trial, size) {
      await trial.start();
      const host = await trial.host();
      const call = (members: number): Promise<Message> => {
        const { headers, body } = host.prepare("tools/call", { name: WORK });
        const message = JSON.parse(body);
        const object = { message, params: message.params, _meta: message.params._meta }[place];
        for (const index of range(members - Object.keys(object).length)) object[`extra-${index}`] = 0;
        return host.exchange({ headers, body: JSON.stringify(message) });
      };
      served(await call(size));
      await refused(call(size + 1), `${size} members`);
    },
  })),
  block("Members of a block of content", 1000, (size) => ({ ...objectOf(size - 2), type: "text", text: "" })),
  block("Bytes of a URI in a result", 4 * MIB, (size) => ({
    type: "resource_link",
    name: "",
    uri: "data:,".padEnd(size - 2, "a"),
  })),
  block("Bytes of a key in a block of content", 4096, (size) => ({ type: "text", ["k".repeat(size)]: 0 })),
  block("Bytes of a block's type", 4 * MIB, (size) => ({ type: "t".repeat(size - 2) })),
  olderForm("Fields of a form for an older host", 10_000, (size) =>
    Object.fromEntries(range(size).map((index) => [`field-${index}`, { type: "string" }])),
  ),
  // Each option repeats the field's name and its title.
  olderForm("Bytes repeated for an older host", 4 * MIB, (size) => ({
    x: {
      type: "array",
      title: "t".repeat(Math.ceil(size / OPTIONS) - 1),
      items: { enum: range(OPTIONS).map(String) },
    },
  })),
  {
    name: "Characters of a search",
    stated: 500,
    async run(trial, size) {
      await trial.start({
        script: { "tools/list": () => ({ tools: [tool("k8")], ...PUBLIC }) },
        config: { views: { lean: { search: true } } },
      });
      const host = await trial.host("modern", 0, "/mcp/lean");
      const finds = async (length: number): Promise<boolean> =>
        textOf(await host.call({ query: " k8".padStart(length, "q") }, "search_tools"))!.includes("a__k8");
      assert.deepEqual([await finds(size), await finds(size + 2)], [true, false]);
    },
  },
];
