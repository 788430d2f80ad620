import type { Clock } from "../../../util/clock.js";

/** Servers refuse a much longer header, and that would end the session. */
const MAX_BYTES = 8000;

/**
 * The cookies of one upstream session, by which a balancer finds the server that holds it. The session has one
 * origin, so `Domain` and `Path` are not read. A cookie lasts as long as the session, unless it is deleted.
 */
export class CookieJar {
  /** For the `Cookie` header. */
  header = "";
  readonly #pairs = new Map<string, string>();

  constructor(private readonly clock: Clock) {}

  take(setCookie: string | string[] | undefined): void {
    if (setCookie === undefined) return;
    for (const line of [setCookie].flat()) {
      const [, name, value] = /^([^=;]+)=([^;]*)/.exec(line) ?? [];
      if (name === undefined) continue;
      const pair = `${name.trim()}=${value!.trim()}`;
      if (pair.length > MAX_BYTES) continue;
      this.#pairs.delete(name.trim());
      if (!this.#isExpired(line)) this.#pairs.set(name.trim(), pair);
    }
    let length = [...this.#pairs.values()].join("; ").length;
    for (const [oldest, pair] of this.#pairs) {
      if (length <= MAX_BYTES) break;
      this.#pairs.delete(oldest);
      length -= pair.length + "; ".length;
    }
    this.header = [...this.#pairs.values()].join("; ");
  }

  /** With the cookies of the server's own settings, which win. */
  headerBeside(configured: string): string {
    const names = new Set(configured.split(";").map((pair) => pair.split("=")[0]!.trim()));
    const others = [...this.#pairs].filter(([name]) => !names.has(name)).map(([, pair]) => pair);
    return [configured, ...others].join("; ");
  }

  #isExpired(line: string): boolean {
    const maxAge = /;\s*max-age=(-?\d+)/i.exec(line)?.[1];
    if (maxAge !== undefined) return Number(maxAge) <= 0;
    return Date.parse(/;\s*expires=([^;]+)/i.exec(line)?.[1] ?? "") <= this.clock.now();
  }
}
