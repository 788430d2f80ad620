import { setTimeout as delay } from "node:timers/promises";
import { KEYS } from "../../kit/keep-alive-host.js";
import type { Stage } from "../../kit/stage.js";
import { waitFor } from "../../kit/wait.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, KINDS, readRuns, UpstreamProcess } from "../upstream.js";

const RELOADS = 100;
/** One addition, an edit of each kind of server, and one removal. */
const RELOADS_PER_CYCLE = KINDS.length + 2;
/** One reload in this many is left for the gateway to notice, which is slower than a signal. */
const WATCHED_EVERY = 7;
const PAUSE_MS = 30;
const SLOW_CALL_MS = 250;

export async function reloads(stage: Stage): Promise<Figure[]> {
  const steady = await Promise.all(KINDS.map((kind) => UpstreamProcess.launch(stage, kind)));
  const guests = await Promise.all(
    KINDS.map((kind) => UpstreamProcess.launch(stage, kind, { name: `guest-${kind}` })),
  );
  const mcpServers = entriesOf(steady);
  const config = { auth: { keys: KEYS }, mcpServers };
  const gateway = await stage.startGateway("gateway", config);
  const [witness, ...hosts] = (await Host.crowd(gateway.port, 13)) as [Host, ...Host[]];
  const lingerers = await Host.crowd(gateway.port, 2, 13);
  const counter = new CallCounter();
  const ineffective: string[] = [];
  let [count, outlasting] = [0, 0];

  async function reload(): Promise<void> {
    await delay(PAUSE_MS);
    await gateway.reload(config, ++count % WATCHED_EVERY === 0 ? "watcher" : "signal");
  }

  async function put(upstream: UpstreamProcess): Promise<void> {
    mcpServers[upstream.name] = upstream.entry(count + 1);
    await reload();
    const { result } = counter.add(await witness.call(upstream.name));
    if (result?.structuredContent?.revision !== String(count)) ineffective.push(`${count}: ${upstream.name}`);
  }

  /** Removes a server while a host of each era has a call running on it. */
  async function remove({ name }: UpstreamProcess): Promise<void> {
    const runsOfLingerers = (): number =>
      readRuns(stage).filter((query) => lingerers.some(({ caller }) => query.startsWith(`${caller}:`)))
        .length;
    const expected = runsOfLingerers() + lingerers.length;
    const calls = lingerers.map((host) => host.call(name, SLOW_CALL_MS));
    await waitFor(`calls to reach ${name}`, () => runsOfLingerers() >= expected);
    delete mcpServers[name];
    await reload();
    const removedAt = performance.now();
    for (const call of await Promise.all(calls))
      if (counter.add(call).startedAt + call.ms > removedAt) outlasting++;
    if ((await witness.call(name)).verdict !== "failed")
      ineffective.push(`${count}: ${name} is still served`);
  }

  await underLoad(
    stage,
    [{ hosts, servers: KINDS, workMs: 10, record: (each) => counter.add(each) }],
    async () => {
      for (let cycle = 0; cycle < stage.scaled(RELOADS / RELOADS_PER_CYCLE, guests.length); cycle++) {
        const guest = guests[cycle % guests.length]!;
        await put(guest);
        for (const upstream of steady) await put(upstream);
        await remove(guest);
      }
    },
  );

  return [
    { name: "Reloads", value: count },
    some("Calls", counter.calls),
    { name: "Calls that outlasted their server's removal", value: outlasting },
    none("Failed calls", counter.misses),
    none("Reloads that did not take effect", ineffective),
    ...integrity(readRuns(stage), counter),
  ];
}
