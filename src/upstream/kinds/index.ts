import { httpSse } from "./http-sse/kind.js";
import type { UpstreamKind } from "./kind.js";
import { openApi } from "./openapi/kind.js";
import { stdio } from "./stdio/kind.js";
import { streamableHttp } from "./streamable-http/kind.js";

/** An entry without `type` is of the first kind that its keys fit. */
export const KINDS: readonly UpstreamKind[] = [stdio, streamableHttp, httpSse, openApi];
