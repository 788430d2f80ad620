import type { Caller } from "../protocol/caller.js";
import type { Failure } from "../protocol/outcome.js";

/** What is added to requests to an upstream, or to its process's environment. */
export interface Credential {
  readonly kind: "credential";
  readonly headers: Readonly<Record<string, string>>;
  readonly env: Readonly<Record<string, string>>;
  /** The secret within them, to be hidden wherever the upstream repeats it. */
  readonly token?: string;
  /** Set on one that the upstream has refused before. To be called when it serves a call with it after all. */
  readonly onAccepted?: () => void;
}

/** How an upstream turned a credential down. */
export interface CredentialRejection {
  readonly status: number;
  /** Its `WWW-Authenticate` header. */
  readonly challenge: string | undefined;
}

/** Where one upstream's credentials come from. */
export interface CredentialSource {
  /** Whether they differ by caller. If so, nothing that the upstream says is shared. */
  readonly isPerCaller: boolean;
  /** Not a promise while a usable one is at hand, and the same object until it changes. Never rejects. */
  for(caller: Caller): Credential | Failure | Promise<Credential | Failure>;
  /** Gives a better credential if one can be had, and otherwise the failure to report. Never rejects. */
  replace(caller: Caller, refused: Credential, rejection: CredentialRejection): Promise<Credential | Failure>;
}
