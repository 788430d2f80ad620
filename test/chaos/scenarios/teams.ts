import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeWhole } from "../../kit/gateway-process.js";
import { KEYS } from "../../kit/keep-alive-host.js";
import type { Stage } from "../../kit/stage.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, KINDS, readRuns, UpstreamProcess } from "../upstream.js";

const CYCLES = 6;

/** Each steady server is in a file of its own. Another team's file comes, changes, breaks, claims their names and goes. */
export async function teams(stage: Stage): Promise<Figure[]> {
  const steady = await Promise.all(KINDS.map((kind) => UpstreamProcess.launch(stage, kind)));
  const guest = await UpstreamProcess.launch(stage, KINDS[0]!, { name: "guest" });
  const folder = join(stage.folder, "teams");
  const textOf = (mcpServers: object): string => JSON.stringify({ mcpServers });
  mkdirSync(folder);
  for (const upstream of steady)
    writeFileSync(join(folder, `${upstream.name}.json`), textOf(entriesOf([upstream])));
  const keys = [...steady, guest].flatMap((upstream) => Object.keys(upstream.entry(0)));
  const gateway = await stage.startGateway("gateway", {
    auth: { keys: KEYS },
    include: [{ path: "teams/*.json", allow: [...keys, "localAddresses"] }],
    access: [{ who: ["*"], allow: ["*"], deny: ["guest/drop"] }],
  });
  const [witness, ...hosts] = (await Host.crowd(gateway.port, 13)) as [Host, ...Host[]];
  const counter = new CallCounter();
  const ineffective: string[] = [];
  // Its name sorts first, so it would win a name that went by order.
  const file = join(folder, "a-guest.json");
  let changes = 0;

  /** `revision` is the guest's that must then answer, if any. */
  async function change(text: string | undefined, revision: number | undefined): Promise<void> {
    const reloaded = gateway.child.says("config reloaded");
    if (text === undefined) rmSync(file);
    else writeWhole(file, text);
    await reloaded;
    changes++;
    const attempt = await witness.call("guest");
    if (revision !== undefined) counter.add(attempt);
    if (attempt.result?.structuredContent?.revision !== revision?.toString())
      ineffective.push(`change ${changes}`);
  }

  await underLoad(
    stage,
    [{ hosts, servers: KINDS, workMs: 10, record: (each) => counter.add(each) }],
    async () => {
      for (let cycle = 0; cycle < stage.scaled(CYCLES, 1); cycle++) {
        const claims = Object.fromEntries(KINDS.map((name) => [name, guest.entry(3)]));
        await change(textOf({ guest: guest.entry(1) }), 1);
        await change(textOf({ guest: guest.entry(2) }), 2);
        await change(textOf({ guest: guest.entry(3) }).slice(0, 30), 2);
        await change(textOf({ ...claims, guest: guest.entry(3) }), 3);
        await change(" ".repeat(10_000_000), 3);
        await change(undefined, undefined);
      }
    },
  );

  return [
    { name: "Changes to a file", value: changes },
    some("Calls", counter.calls),
    none("Failed calls", counter.misses),
    none("Changes that did not take effect", ineffective),
    ...integrity(readRuns(stage), counter),
  ];
}
