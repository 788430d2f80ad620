// Writes to the embedded store until it fails, and prints each key whose write has settled.
import { writeSync } from "node:fs";
import { systemClock } from "../../dist/util/clock.js";
import { openStore } from "../../dist/store/open.js";
import { StoreUnavailable } from "../../dist/store/store.js";

const [dataDir, name] = process.argv.slice(2);
const store = await openStore({ dataDir, url: undefined, clock: systemClock, log: console });
let next = 0;

async function write() {
  for (;;) {
    const key = `${name}:${next++}`;
    await store.set(key, key.repeat(500));
    writeSync(1, `${key}\n`);
  }
}

const ends = await Promise.allSettled([write(), write(), write()]);
await store.close();
console.log(ends.every(({ reason }) => reason instanceof StoreUnavailable) ? "unavailable" : ends);
