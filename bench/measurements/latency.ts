import { quantile } from "../../test/kit/quantile.js";
import { median } from "../figures.js";
import { keepBusy, keepPace, withConnections } from "../load/generate.js";
import type { Finding } from "../results.js";
import type { Rig } from "../rig.js";
import { SMALL_CALL } from "../scenarios.js";
import { relay } from "../servers/relay.js";
import type { Stage } from "../stage.js";

const RUNS = 5;
const CONNECTIONS = 64;

/** Both servers are offered the same rate: half of what the gateway answers at full load. */
export async function latency(stage: Stage): Promise<Finding[]> {
  const { warmup, seconds } = stage.context.options;
  const [bare, own] = [await stage.start(relay, SMALL_CALL), await stage.startGateway(SMALL_CALL)];
  for (const rig of [bare, own]) await rig.measure(warmup);
  const rate = (await own.measure(seconds)).requestsPerSecond / 2;

  const p99 = ({ host, port }: Rig): Promise<number> =>
    withConnections(port, CONNECTIONS, 2 * seconds, async (pool) => {
      // One request on each first, so that connecting is not timed.
      await keepBusy(host, pool, 0);
      return quantile(await keepPace(host, pool, rate, 2 * seconds), 0.99);
    });
  const [bareRuns, ownRuns]: [number[], number[]] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    bareRuns.push(await p99(bare));
    ownRuns.push(await p99(own));
  }
  return [
    { what: "offered to both, open loop", value: rate, unit: "req/s" },
    { what: `relay's p99, median of ${RUNS}`, value: median(bareRuns), unit: "ms" },
    { what: `gateway's p99, median of ${RUNS}`, value: median(ownRuns), unit: "ms" },
    { what: "p99 against relay", value: median(ownRuns) / median(bareRuns), unit: "x", atMost: 2 },
  ];
}
