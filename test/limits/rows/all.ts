import type { Limit } from "../limit.js";
import { AUDIT_OUTPUTS } from "./audit.js";
import { APPROVALS } from "./approvals.js";
import { BYTES } from "./bytes.js";
import { CATALOG } from "./catalog.js";
import { COMMANDS } from "./commands.js";
import { GUARDS } from "./guards.js";
import { LOGS } from "./logs.js";
import { MESSAGES } from "./messages.js";
import { OPENAPI } from "./openapi.js";
import { POOLS } from "./pools.js";
import { RECORDS } from "./records.js";
import { REPLIES } from "./replies.js";
import { RESERVES } from "./reserves.js";
import { SEARCH } from "./search.js";
import { SCRIPTS } from "./scripts.js";
import { SERVER } from "./server.js";
import { SESSIONS } from "./sessions.js";
import { SETTINGS } from "./settings.js";
import { SHAPES } from "./shapes.js";
import { SIGN_INS } from "./sign-ins.js";
import { TABLES } from "./tables.js";
import { TOKENS } from "./tokens.js";
import { USAGE } from "./usage.js";
import { WAITS } from "./waits.js";

export const LIMITS: readonly Limit[] = [
  MESSAGES,
  POOLS,
  BYTES,
  REPLIES,
  SESSIONS,
  CATALOG,
  SEARCH,
  SERVER,
  WAITS,
  APPROVALS,
  RECORDS,
  AUDIT_OUTPUTS,
  SETTINGS,
  TOKENS,
  SIGN_INS,
  TABLES,
  USAGE,
  RESERVES,
  SHAPES,
  OPENAPI,
  GUARDS,
  SCRIPTS,
  LOGS,
  COMMANDS,
].flat();
