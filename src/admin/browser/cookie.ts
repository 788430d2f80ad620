import type { CookieOptions, Request, Response } from "express";
import type { Clock } from "../../util/clock.js";
import type { Sealer } from "../../store/sealer.js";

interface SealedCookieOptions {
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly baseUrl: () => string;
}

/** A cookie that can be neither read nor forged, and whose expiry the gateway checks itself. */
export class SealedCookie<T> {
  constructor(
    private readonly purpose: string,
    readonly lifetimeMs: number,
    private readonly options: SealedCookieOptions,
  ) {}

  read({ headers }: Request): T | undefined {
    if (!headers.cookie) return undefined;
    const { sealer, clock } = this.options;
    const prefix = `${this.#name}=`;
    const pair = headers.cookie.split(/; */).find((each) => each.startsWith(prefix));
    const sealed = pair?.slice(prefix.length) ?? "";
    const content = sealer.open<{ value: T; expiresAt: number }>("cookie/1", this.purpose, sealed);
    return content && clock.now() < content.expiresAt ? content.value : undefined;
  }

  write(response: Response, value: T): void {
    const { sealer, clock } = this.options;
    const sealed = sealer.seal("cookie/1", this.purpose, { value, expiresAt: clock.now() + this.lifetimeMs });
    response.cookie(this.#name, sealed, { ...this.#options, maxAge: this.lifetimeMs });
  }

  clear(response: Response): void {
    response.clearCookie(this.#name, this.#options);
  }

  /** `__Host-` keeps sibling domains from setting it. The port keeps two gateways on one machine apart. */
  get #name(): string {
    const { port } = new URL(this.options.baseUrl());
    return `${this.#options.secure ? "__Host-" : ""}manifold-${this.purpose}${port && `-${port}`}`;
  }

  get #options(): CookieOptions {
    return {
      httpOnly: true,
      sameSite: "lax",
      path: "/",
      secure: this.options.baseUrl().startsWith("https:"),
    };
  }
}
