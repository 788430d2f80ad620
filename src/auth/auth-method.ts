import { hash } from "node:crypto";
import type { Caller } from "../protocol/caller.js";
import type { Rejection } from "./rejection.js";

/** The URLs that an endpoint is known by. */
export type Resources = () => readonly string[];

/** A caller with a digest of the config that admitted it. It is plain data, so it survives being sealed. */
export type AdmittedCaller = Caller & { readonly proof: string };

/** One way to identify a caller by a secret that it sends. Each answers `undefined` for what is not its own. */
export interface AuthMethod {
  /** Keys may also come in `X-API-Key`. Tokens come only as bearer tokens. */
  readonly kind: "key" | "token";
  /** Answers from memory. Every request comes through here. `endpoint` is its path, if it is an MCP request. */
  find(secret: string, resources: Resources, endpoint?: string): Caller | Rejection | undefined;
  /** For a secret that no method has found. The promise never rejects. */
  verify?(token: string, resources: Resources, endpoint?: string): Promise<Caller | Rejection> | undefined;
  /** Who a caller that it identified earlier is now, if that still holds. */
  current(caller: Caller & Partial<AdmittedCaller>): Caller | undefined;
}

/** Makes the `proof` of an `AdmittedCaller`. */
export function settingsDigest(settings: readonly unknown[]): string {
  return hash("sha256", JSON.stringify(settings), "base64url");
}
