// The package's public types. They are published, so this file imports nothing of the gateway's.
/// <reference types="node" preserve="true" />
import type { IncomingMessage, ServerResponse } from "node:http";

export interface GatewayOptions {
  /** What a config file would hold, or the path of one. A file is reloaded when it changes. */
  readonly config: object | string;
  /** Each call to a server passes these, outermost first, after access rules and routing. */
  readonly layers?: readonly CustomLayer[] | undefined;
  /** Where log lines go. The default is standard error. */
  readonly log?: NodeJS.WritableStream | undefined;
}

export interface Gateway {
  /** For `http.createServer` or Express's `app.use`. A path that is not the gateway's goes to `next`. */
  readonly handler: (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;
  /** Listens as the config's `listen` says, and gives the URL of `/mcp`. */
  listen(): Promise<string>;
  /** Lets running calls finish, for up to `limits.shutdownMs`, then ends every connection and process. */
  close(): Promise<void>;
}

/** Returns what `next` gave it, changed or not, or an outcome of its own. It may call `next` once. */
export type CustomLayer = (
  call: LayerCall,
  next: (call: LayerCall) => Promise<LayerOutcome>,
) => LayerOutcome | Promise<LayerOutcome>;

export interface LayerCall {
  /** The MCP method, such as `tools/call`, `prompts/get` or `resources/read`. */
  readonly method: string;
  readonly caller: {
    /** Unique and stable: `key:<name>`, `user:<issuer> <subject>`, or `anonymous`. */
    readonly id: string;
    /** The value of `auth.oidc.userClaim`, for a person who has signed in. */
    readonly user: string | undefined;
    readonly groups: readonly string[];
    readonly scopes: readonly string[];
  };
  /** The server's name in the gateway. */
  readonly server: string;
  /** The server's own name for the tool or prompt, without a prefix, or its own URI for the resource. */
  readonly name: string;
  /** The arguments of a tool or prompt. Empty for other methods. */
  args: Record<string, unknown>;
}

export type LayerOutcome =
  /** MCP's result for the method. That of a tool may have `isError`. */
  | { readonly kind: "complete"; result: Record<string, unknown> }
  /** A layer said no. The caller is shown the message. */
  | { readonly kind: "refused"; readonly message: string }
  /** `code` is one of the gateway's error codes, or `error` for the server's own JSON-RPC error. */
  | { readonly kind: "failed"; readonly code: string; readonly message: string }
  /** The server has asked a question or started a task. The host comes back for the result. */
  | { readonly kind: "pending" };
