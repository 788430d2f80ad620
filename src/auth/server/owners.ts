import type { Caller } from "../../protocol/caller.js";
import type { AdmittedCaller, AuthMethod } from "../auth-method.js";

/** As much of a caller as it takes to ask whether a config still admits them. */
export function ownerOf(id: string, proof: string): AdmittedCaller {
  return { id, groups: [], authenticated: true, proof };
}

/** Those whom hosts' tokens and personal keys act for, under one config. */
export class Owners {
  /** `providerProof` is that of the people whom this config admits. */
  constructor(
    readonly keys: AuthMethod,
    private readonly providerProof: string | undefined,
  ) {}

  /** The caller, with what the config now says of its owner's key. Undefined if the owner is not admitted. */
  actingFor(owner: AdmittedCaller, caller: Caller & { readonly expiresAt: number }): Caller | undefined {
    if (caller.user) return owner.proof === this.providerProof ? caller : undefined;
    const key = this.keys.current(owner);
    if (!key || key.groups === caller.groups) return key && caller;
    return {
      ...caller,
      groups: key.groups,
      expiresAt: Math.min(caller.expiresAt, key.expiresAt ?? Infinity),
    };
  }
}
