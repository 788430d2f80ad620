import { failure, type Failure } from "../../protocol/outcome.js";
import type { Credential, CredentialRejection } from "../credential.js";
import { RENEWAL_PAUSE_MS, type CredentialContext } from "./context.js";
import { failureOf } from "./errors.js";
import type { Tokens } from "./token-endpoint.js";

export function credentialOf(
  headers: Credential["headers"],
  env: Credential["env"] = {},
  token?: string,
): Credential {
  return { kind: "credential", headers, env, token };
}

export function bearer(token: string): Credential {
  return credentialOf({ authorization: `Bearer ${token}` }, {}, token);
}

export function notAccepted({ status }: CredentialRejection): Failure {
  return failure("needs_credentials", `it did not accept the gateway's credential (HTTP ${status})`, {
    status,
  });
}

/** A token that lives in memory alone, because another can be had without a person. */
export class IssuedToken {
  #held: (Tokens & { readonly credential: Credential }) | undefined;
  #renewal: Promise<Credential | Failure> | undefined;
  #failure: Failure | undefined;
  #retryAt = 0;
  #replaceAt = 0;

  constructor(
    private readonly context: CredentialContext,
    private readonly issue: () => Promise<Tokens>,
  ) {}

  get(): Credential | Failure | Promise<Credential | Failure> {
    const { clock } = this.context;
    const now = clock.now();
    const held = this.#held;
    if (held && now < held.renewAt) return held.credential;
    const next =
      this.#failure && clock.monotonic() < this.#retryAt ? this.#failure : (this.#renewal ??= this.#renew());
    return held && now < held.expiresAt ? held.credential : next;
  }

  async replace(refused: Credential, rejection: CredentialRejection): Promise<Credential | Failure> {
    if (rejection.status !== 401) return notAccepted(rejection);
    if (this.#held?.credential === refused) {
      const now = this.context.clock.monotonic();
      if (now < this.#replaceAt) return notAccepted(rejection);
      this.#replaceAt = now + RENEWAL_PAUSE_MS;
      this.#held = undefined;
    }
    return this.get();
  }

  async #renew(): Promise<Credential | Failure> {
    const { clock, log } = this.context;
    try {
      const tokens = await this.issue();
      this.#held = { ...tokens, credential: bearer(tokens.accessToken) };
      return this.#held.credential;
    } catch (error) {
      this.#failure = failureOf(error, log);
      this.#retryAt = clock.monotonic() + RENEWAL_PAUSE_MS;
      log.warn("no token could be had", { reason: this.#failure.reason });
      return this.#failure;
    } finally {
      this.#renewal = undefined;
    }
  }
}
