import { ApiError } from "../../admin/api/errors.js";
import { suggestKey } from "../../config/reader/suggest.js";
import type { Runtime } from "../runtime.js";
import type { ConfiguredServer } from "../configured-server.js";

const MAX_NAME_LENGTH = 100;

export function serverNamed({ generation: { servers } }: Runtime, name: string): ConfiguredServer {
  const server = servers.get(name);
  if (server) return server;
  const written = name.slice(0, MAX_NAME_LENGTH);
  const likely = suggestKey(written, [...servers.keys()]);
  const advice = likely === undefined ? "" : `; did you mean "${likely}"?`;
  throw new ApiError(404, `No server is named ${JSON.stringify(written)}${advice}`);
}
