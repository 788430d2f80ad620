import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { answerTo, CAPABLE } from "./support.js";

const ROOT = join(import.meta.dirname, "../..");
const INFO = { name: "test", version: "1" };

export const SDKS = ["1.x", "2.x"] as const;

export interface Command {
  command: string;
  args: string[];
}

export function publishedServer(name: string, ...args: string[]): Command {
  return {
    command: process.execPath,
    args: [join(ROOT, "node_modules/@modelcontextprotocol", name, "dist/index.js"), ...args],
  };
}

/** A client that answers every question. SDK 2.x is pinned to 2026-07-28. */
export async function sdkHost(sdk: (typeof SDKS)[number], target: string | Command): Promise<any> {
  const isOld = sdk === "1.x";
  const client: any = isOld
    ? new Client1(INFO, { capabilities: CAPABLE })
    : new Client(INFO, { capabilities: CAPABLE, versionNegotiation: { mode: { pin: "2026-07-28" } } });
  for (const schema of [ElicitRequestSchema, CreateMessageRequestSchema, ListRootsRequestSchema]) {
    client.setRequestHandler(isOld ? schema : schema.shape.method.value, answerTo);
  }
  onTestFinished(() => client.close());
  await client.connect(
    typeof target === "string"
      ? new (isOld ? Http1 : StreamableHTTPClientTransport)(new URL(target))
      : new (isOld ? Stdio1 : StdioClientTransport)({ ...target, stderr: "ignore" }),
  );
  return client;
}
