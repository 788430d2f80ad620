import { exposedName, SERVERS, TOOLS } from "../data/catalog.js";
import { denseJson, prose } from "../data/large-values.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";
import { addedBy } from "./guards.js";
import { callTool, timed } from "./interactive.js";
import { probe, PROBE_FLAGS } from "./probe.js";

const TOOL = exposedName(SERVERS[0]!, TOOLS[0]!.name);
const ARGUMENTS = { query: "open" };
const results = { maxChars: 50_000 };

async function callView(port: number, name: string, args: object, expected: string): Promise<void> {
  const text = await callTool(`http://127.0.0.1:${port}/mcp/lean`, name, args);
  if (!text.includes(expected)) throw new Error(`${name} answered ${text.slice(0, 300)}`);
}

export async function cutResults(stage: Stage): Promise<Finding[]> {
  const value = await addedBy(stage, SMALL_CALL, { results });
  const findings: Finding[] = [{ what: "added to a result under the limit", value, unit: "µs", atMost: 2 }];
  for (const [name, result] of Object.entries({ text: prose(), "dense JSON": denseJson() })) {
    const { port, server } = await stage.startGateway(
      { ...SMALL_CALL, result, results, searchView: true },
      PROBE_FLAGS,
    );
    const call = (): Promise<void> => callView(port, TOOL, ARGUMENTS, "read_result with id");
    await call();
    await probe(server);
    findings.push((await timed(`a call whose 1 MB of ${name} is cut and kept`, call))[1]!);
    findings.push({
      what: "the longest stall meanwhile",
      value: await probe(server),
      unit: "ms",
      atMost: 20,
    });
  }
  return findings;
}

export async function scripts(stage: Stage): Promise<Finding[]> {
  const { port } = await stage.startGateway({ ...SMALL_CALL, searchView: true, scripts: true });
  const code = `return (await call("${TOOL}", ${JSON.stringify(ARGUMENTS)})).text`;
  const [, direct] = await timed("a direct call", () => callView(port, TOOL, ARGUMENTS, "for open"));
  const [first, warm] = await timed("a script with one call", () =>
    callView(port, "run_script", { code }, "for open"),
  );
  return [
    first!,
    { what: "added by a warm script", value: warm!.value - direct!.value, unit: "ms", atMost: 5 },
  ];
}
