import { SSE } from "../http-sse/kind.js";
import { httpKind } from "../http/kind.js";
import { StreamableHttpTransport } from "./transport.js";

export const streamableHttp = httpKind({
  type: "http",
  typeAliases: ["streamablehttp", "remote"],
  traits: { canBeStateless: true, isLegacyOnly: false },
  fallback: SSE,
  open: (setup, receiver) => new StreamableHttpTransport(setup, receiver),
});
