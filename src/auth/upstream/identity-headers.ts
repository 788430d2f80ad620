import { LRUCache } from "lru-cache";
import type { Caller } from "../../protocol/caller.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialSource, CredentialRejection } from "../credential.js";
import type { IdentityHeaders } from "./config.js";
import { MAX_CALLERS } from "./context.js";
import { credentialOf, notAccepted } from "./issued-token.js";

/** Percent-encodes `%`, the comma and all but visible ASCII, so that no two values share a spelling. */
function headerSafe(text: string): string {
  return text.replace(/[^!-$&-+\--~]/gu, (character) =>
    // A lone surrogate has no UTF-8.
    /\p{Cs}/u.test(character) ? `%u${character.charCodeAt(0).toString(16)}` : encodeURIComponent(character),
  );
}

interface CallerHeaders {
  readonly headers: Credential["headers"];
  /** By the other source's credential. */
  readonly combined: WeakMap<Credential, Credential>;
}

/** Adds the caller's identity to whatever another source gives. */
export class IdentitySource implements CredentialSource {
  readonly isPerCaller = true;
  readonly #nothing = credentialOf({});
  readonly #byCaller = new WeakMap<Caller, CallerHeaders>();
  /** A caller's next token gives a new `Caller` with the same identity. */
  readonly #byValue = new LRUCache<string, CallerHeaders>({ max: MAX_CALLERS });
  readonly #originals = new WeakMap<Credential, Credential>();

  constructor(
    private readonly names: IdentityHeaders,
    private readonly inner: CredentialSource | undefined,
  ) {}

  for(caller: Caller): Credential | Failure | Promise<Credential | Failure> {
    const found = this.inner?.for(caller) ?? this.#nothing;
    return found instanceof Promise ? this.#addLater(caller, found) : this.#add(caller, found);
  }

  async replace(
    caller: Caller,
    refused: Credential,
    rejection: CredentialRejection,
  ): Promise<Credential | Failure> {
    if (!this.inner) return notAccepted(rejection);
    return this.#addLater(
      caller,
      this.inner.replace(caller, this.#originals.get(refused) ?? refused, rejection),
    );
  }

  async #addLater(caller: Caller, found: Promise<Credential | Failure>): Promise<Credential | Failure> {
    return this.#add(caller, await found);
  }

  #add(caller: Caller, original: Credential | Failure): Credential | Failure {
    if (original.kind === "failed") return original;
    const { headers, combined } = this.#byCaller.get(caller) ?? this.#identify(caller);
    let credential = combined.get(original);
    if (!credential) {
      credential = { ...original, headers: { ...headers, ...original.headers } };
      combined.set(original, credential);
      this.#originals.set(credential, original);
    }
    return credential;
  }

  #identify(caller: Caller): CallerHeaders {
    const { id, user, groups } = this.names;
    const headers: Record<string, string> = {};
    if (id) headers[id] = headerSafe(caller.id);
    // Not for a key, whose name could pass for a person's.
    if (user && caller.user) headers[user] = headerSafe(caller.user.name ?? caller.user.subject);
    if (groups) headers[groups] = caller.groups.map(headerSafe).join(",");
    const key = JSON.stringify([caller.id, headers]);
    const identity = this.#byValue.get(key) ?? { headers, combined: new WeakMap() };
    this.#byValue.set(key, identity);
    this.#byCaller.set(caller, identity);
    return identity;
  }
}
