import fc from "fast-check";
import { expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { stocked } from "./support.js";

const TOOLS = ["a", "b"].flatMap((server) =>
  ["get", "put", "secret_tool"].map((own) => ({
    server,
    own,
    shown: server === "a" && own === "put" ? "set" : own,
  })),
);
const pattern = fc
  .tuple(fc.constantFrom("a", "b", "*"), fc.constantFrom("*", "get", "put", "set", "*t", "s*", "*e*"))
  .map((parts) => parts.join("/"));
const patterns = (minLength: number, maxLength: number) => fc.array(pattern, { minLength, maxLength });
const rule = fc.record({
  who: fc.constantFrom(["*"], ["key:alice"], ["key:bob"]),
  allow: patterns(1, 3),
  deny: patterns(0, 1),
  readOnly: fc.boolean(),
});
const view = fc.record({ include: patterns(1, 3), exclude: patterns(0, 1) });

test("for random rules and views, a tool is callable exactly when it is listed, and listed as the rules say", async () => {
  const mcpServers = {
    a: { ...(await stocked("modern")).config, trustAnnotations: true, tools: { put: { name: "set" } } },
    b: { ...(await stocked("legacy")).config, readOnlyTools: ["put"] },
  };
  const base = { mcpServers, auth: AUTH, audit: false };
  const { url, reconfigure } = await runGateway(base);
  const rules = fc.array(rule, { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(rules, view, fc.constantFrom(...ERAS), async (access, v, era) => {
    reconfigure({ ...base, access, views: { v } });
    const mine = access.filter(({ who }) => who[0] !== "key:bob");
    for (const path of ["", "v", "a", "b"]) {
      const isDirect = path in mcpServers;
      const nameOf = ({ server, shown }: (typeof TOOLS)[number]) =>
        isDirect ? shown : `${server}__${shown}`;
      const here = TOOLS.filter(({ server }) => !isDirect || server === path);
      const expected = here.filter(({ server, own }) => {
        const hits = (list: string[]) =>
          list.some((each) => new RegExp(`^${each.replaceAll("*", ".*")}$`).test(`${server}/${own}`));
        const reads = own === (server === "a" ? "get" : "put");
        return (
          mine.some(({ allow, readOnly }) => hits(allow) && (reads || !readOnly)) &&
          !mine.some(({ deny }) => hits(deny)) &&
          (path !== "v" || (hits(v.include) && !hits(v.exclude)))
        );
      });
      // A server of which nothing is allowed has no endpoint, and so no session.
      const host = await connect(`${url}/${path}`, isDirect && expected.length === 0 ? "modern" : era, {
        key: "alice-key",
      });
      const listed = (await host.request("tools/list")).result?.tools.map(({ name }: any) => name) ?? [];
      const names = [...here.map(nameOf), "a__put"];
      const answers = await Promise.all(names.map((name) => host.request("tools/call", { name })));
      expect(names.filter((_, index) => answers[index].result)).toEqual(listed);
      expect(listed).toEqual(expected.map(nameOf));
    }
  });
  await fc.assert(property, { seed: 20260728, numRuns: 40 });
});
