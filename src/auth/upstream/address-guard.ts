import { isLocalUrl } from "../../config/reader/web-url.js";
import type { AddressRules } from "../../net/fetch.js";
import { CredentialError } from "./errors.js";

/** An origin that the config names, and what its connections have shown. */
export interface TrustedOrigin {
  readonly origin: string;
  /** Whether every answer came from a private address. Absent before the first, and behind a proxy. */
  readonly isPrivate?: boolean;
}

/**
 * Keeps an upstream's metadata from sending the gateway anywhere less safe than the upstream itself.
 * Both ends are judged by their connections, since whoever owns a name can change where it leads.
 */
export class AddressGuard {
  constructor(public trust: TrustedOrigin) {}

  check(address: string): URL {
    const url = URL.parse(address);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || address.includes("#"))
      throw new CredentialError("its OAuth metadata names something that is not a web address");
    if (url.protocol === "https:" || url.origin === this.trust.origin) return url;
    if (isLocalUrl(url) && isLocalUrl(new URL(this.trust.origin))) return url;
    throw new CredentialError(`its OAuth metadata names ${url.origin}, which is not https`);
  }

  reachOf(url: URL): AddressRules {
    const { origin, isPrivate } = this.trust;
    if (url.origin !== origin) return { publicOnly: isPrivate !== true };
    return {
      // Over https, only the upstream itself can answer to its name.
      publicOnly: isPrivate === false && url.protocol === "http:",
      onAnswer: (isPrivateNow) => {
        this.trust = { origin, isPrivate: isPrivateNow && this.trust.isPrivate !== false };
      },
    };
  }
}
