import { join } from "node:path";
import type { Subject } from "./subject.js";

export const relay = relayIn("bare-relay.js", "relay");
export const leanRelay = relayIn("lean-relay.js", "lean relay");

function relayIn(script: string, name: string): Subject {
  return {
    name,
    mergesLists: false,
    prepare: ({ port, upstreams }) => [
      join(import.meta.dirname, script),
      String(port),
      ...upstreams.map((upstream) => `${upstream.name}=${upstream.port}`),
    ],
    pathTo: (server) => `/${server}`,
    nameOf: (_, tool) => tool,
  };
}
