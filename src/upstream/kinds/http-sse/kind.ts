import { httpKind, type HttpVariant } from "../http/kind.js";
import { HttpSseTransport } from "./transport.js";

export const SSE: HttpVariant = {
  type: "sse",
  traits: { canBeStateless: false, isLegacyOnly: true },
  open: (setup, receiver) => new HttpSseTransport(setup, receiver),
};

export const httpSse = httpKind(SSE);
