import type { Finding } from "../results.js";
import type { Stage } from "../stage.js";
import { consolePages } from "./console-pages.js";
import { fanOut } from "./fan-out.js";
import { oneCondition, redaction, unmatchedGuards } from "./guards.js";
import { largeFleet } from "./large-fleet.js";
import { consoleApi, search } from "./interactive.js";
import { latency } from "./latency.js";
import { cutResults, scripts } from "./results-and-scripts.js";
import { stalls } from "./stalls.js";
import { loadDescription } from "./load-description.js";
import { idleMemory, startUp } from "./start-up.js";
import { usageCounting, usageYear } from "./usage.js";

/** What is not a cost per request, and so is not a row of scenarios.ts. */
export const MEASUREMENTS: Readonly<Record<string, (stage: Stage) => Promise<Finding[]>>> = {
  "p99-half-load": latency,
  "fleet-500": largeFleet,
  "fan-out-10000": fanOut,
  "stalls-largest": stalls,
  "search-10000": search,
  "guards-unmatched": unmatchedGuards,
  "guards-condition": oneCondition,
  "guards-redact-1mb": redaction,
  "results-cut": cutResults,
  "script-one-call": scripts,
  "console-api": consoleApi,
  "console-pages": (stage) => consolePages(stage, 1),
  "console-pages-replicas": (stage) => consolePages(stage, 2),
  "usage-counting": usageCounting,
  "usage-year": (stage) => usageYear(stage),
  "usage-year-redis": (stage) => usageYear(stage, "alone"),
  "openapi-load": loadDescription,
  "start-100": startUp,
  "idle-memory": idleMemory,
};
