import type { GatewayProcess } from "../kit/gateway-process.js";
import { cpuMicroseconds, residentBytes } from "../kit/machine.js";
import { MIB } from "./limit.js";

const POLL_MS = 50;

export interface Cost {
  readonly cpuMs: number;
  readonly peakMiB: number;
  /** The part of the peak that came after the start. */
  readonly addedMiB: number;
}

/** Follows what a gateway uses, and ends it at a cap on resident memory, which counts buffers as the heap's cannot. */
export class Meter {
  #cost: Cost = { cpuMs: 0, peakMiB: 0, addedMiB: 0 };
  readonly #atStart: Cost;
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly gateway: GatewayProcess,
    capMiB: number,
  ) {
    this.#atStart = this.#read();
    this.#timer = setInterval(() => {
      if (this.#read().peakMiB > capMiB) gateway.child.signal("SIGKILL");
    }, POLL_MS);
  }

  stop(): Cost {
    clearInterval(this.#timer);
    const { cpuMs, peakMiB } = this.#read();
    return { cpuMs: cpuMs - this.#atStart.cpuMs, peakMiB, addedMiB: peakMiB - this.#atStart.peakMiB };
  }

  #read(): Cost {
    const { pid, hasExited } = this.gateway.child;
    const { cpuMs, peakMiB } = this.#cost;
    try {
      const now = hasExited ? NaN : residentBytes(pid, "VmHWM") / MIB;
      // The greater, since a row may restart it.
      if (now > 0)
        this.#cost = {
          cpuMs: Math.max(cpuMs, cpuMicroseconds(pid) / 1000),
          peakMiB: Math.max(peakMiB, now),
          addedMiB: 0,
        };
    } catch {
      // It has just ended, and the last reading stands.
    }
    return this.#cost;
  }
}
