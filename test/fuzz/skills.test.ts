import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";
import { mutate, mutations, sample } from "./mutation.js";

const uri = "skill://x/SKILL.md";
const resources = [uri, "skill://x/a.md"].map((each) => ({
  uri: each,
  name: "a",
  digest: "sha256:0",
  size: 1,
}));
const skill = { uri, frontmatter: { name: "x", description: "y" }, resources };

test("whatever a server says of a skill, a host gets a whole entry in that server's namespace, or none", async () => {
  const up = await startUpstream("modern", "http");
  let answer = JSON.stringify({ skills: [skill], skill, resources });
  up.capabilities.extensions = { "io.modelcontextprotocol/skills": { directoryRead: true } };
  for (const method of ["skills/list", "skills/get", "resources/directory/read"])
    up.handlers[method] = () => answer;
  const access = [{ who: ["*"], allow: ["*"], deny: ["up/skill://closed/*"] }];
  const gateway = await runGateway({
    access,
    mcpServers: { up: { ...up.config, breaker: { failures: 1000 } } },
  });
  const host = await connect(gateway.url, "modern");
  let checked = 0;
  for (const changes of sample(mutations, 100)) {
    answer = mutate({ skills: [skill], skill, resources }, changes);
    const [list, get] = await Promise.all([
      host.request("skills/list"),
      host.request("skills/get", { uri: "skill://up/x/SKILL.md" }),
      host.request("resources/directory/read", { uri: "skill://up/x" }),
    ]);
    for (const each of [list.result?.skills ?? [], get.result?.skill ?? []].flat()) {
      checked++;
      expect(each.frontmatter.name).toBeTypeOf("string");
      for (const file of [each, ...each.resources]) expect(file.uri).toMatch(/^((skill|ui):\/\/up\/|up\+)/);
    }
  }
  expect(checked).toBeGreaterThan(50);
  expect(gateway.logs.filter(({ level }) => level === "error")).toEqual([]);
});
