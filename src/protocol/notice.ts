import { ignore, type Host } from "./call.js";
import type { Json } from "../json/json.js";
import type { Feature, LogLevel } from "./mcp.js";
import type { Outcome } from "./outcome.js";

/** Whose connection to an upstream something arrived on. */
export interface Owner {
  /** Names the connection among its upstream's. */
  readonly key: string;
  /** The affinity key that it is under, which a caller's host sessions may have in common. */
  readonly affinity: string;
  readonly callerId: string;
  /** Set if the connection serves one host session alone. */
  readonly session: string | undefined;
}

/** What an upstream has to say outside any call. With no `owner`, it concerns every caller. */
export type Notice =
  | { readonly kind: "list_changed"; readonly feature: Feature; readonly owner: Owner | undefined }
  /** Announcements may have been missed, so anything may have changed. */
  | { readonly kind: "resumed"; readonly owner: Owner | undefined }
  /** Announcements will be missed from now on. */
  | { readonly kind: "interrupted"; readonly owner: Owner | undefined }
  | { readonly kind: "resource_updated"; readonly uri: string }
  | { readonly kind: "credentials_refused"; readonly owner: Owner | undefined }
  /** The session's state is gone, though it may open again. */
  | { readonly kind: "session_reset"; readonly owner: Owner }
  | { readonly kind: "session_closed"; readonly owner: Owner }
  | { readonly kind: "log"; readonly params: Json; readonly owner: Owner };

/** What a host has changed outside any call. */
export type HostChange =
  { readonly kind: "roots" } | { readonly kind: "log_level"; readonly level: LogLevel };

/** A resource or a task, by its URI or id. */
export interface Topic {
  readonly kind: "resource" | "task";
  readonly name: string;
}

export interface Watcher {
  deliver(params: Json): void;
  /** What carried the subscription is gone for good, so it has to be made anew. */
  lost(): void;
}

export interface Watch {
  /** `complete` once the upstream has agreed. */
  readonly started: Promise<Outcome>;
  stop(): void;
}

export function isOwnedBy({ callerId, session }: Owner, host: Host): boolean {
  return callerId === host.caller.id && (session === undefined || session === host.session);
}

export function failedWatch(outcome: Outcome): Watch {
  return { started: Promise.resolve(outcome), stop: ignore };
}
