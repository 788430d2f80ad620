import type { ServerConfig } from "../../config/config.js";

/** What the rest of the gateway may know of how a server is reached. */
export interface Traits {
  /** Whether connecting starts a process, which is dear, can hang, and fails for its owner alone. */
  readonly startsProcess: boolean;
  /** Whether a modern server on it keeps no state between requests, so that all callers can share a session. */
  readonly canBeStateless: boolean;
  /** Whether each caller's process is started differently, by `${caller}`. */
  readonly differsByCaller: boolean;
}

export function traitsOf({ transport }: ServerConfig): Traits {
  if (transport.type !== "stdio")
    return { startsProcess: false, canBeStateless: transport.type === "http", differsByCaller: false };
  const launchFor = (callerId: string): string => JSON.stringify(transport.launch(callerId));
  return {
    startsProcess: true,
    canBeStateless: false,
    differsByCaller: launchFor("one") !== launchFor("another"),
  };
}

/** The server once for each of its addresses, or `undefined` if it has only one. */
export function addressesOf(config: ServerConfig): { url: string; config: ServerConfig }[] | undefined {
  const { transport } = config;
  if (transport.type === "stdio") return undefined;
  return transport.urls?.map((url) => ({ url, config: { ...config, transport: { ...transport, url } } }));
}
