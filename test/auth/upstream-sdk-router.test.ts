import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import {
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthRouter,
} from "@modelcontextprotocol/sdk/server/auth/router.js";
import express from "express";
import { expect, onTestFinished, test } from "vitest";
import type { Credential } from "../../src/auth/credential.js";
import { begin, keyHolder, serverOf, startCredentials } from "./upstream-rig.js";

const alice = keyHolder("alice");
const browser = { callerId: alice.id, sessionId: "session" };

interface Layout {
  /** Of `resourceServerUrl`. Absent: the SDK's default, which is the issuer. */
  readonly resourcePath?: string;
  /** Whether its challenge says where the metadata is. */
  readonly points?: boolean;
  /** As under 2025-03-26. */
  readonly hasNoResourceMetadata?: boolean;
}

/** An upstream that the official SDK's router protects, and that takes only tokens for its resource. */
async function startProtected({ resourcePath, points, hasNoResourceMetadata }: Layout): Promise<string> {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const issuerUrl = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const resource = new URL(resourcePath ?? "/", issuerUrl);
  const provider = new DemoInMemoryAuthProvider();
  if (hasNoResourceMetadata)
    app.use("/.well-known/oauth-protected-resource", (_request, response) => void response.sendStatus(404));
  app.use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl: resourcePath ? resource : undefined }));
  const resourceMetadataUrl = points ? getOAuthProtectedResourceMetadataUrl(resource) : undefined;
  const guard = requireBearerAuth({ verifier: provider, resourceMetadataUrl, expectedResource: resource });
  app.post("/mcp", guard, (_request, response) => void response.json({}));
  return issuerUrl.origin;
}

/** Connects an account, and gives the status of a call with it. */
async function statusWith(url: string, own: object = {}): Promise<number> {
  const { credentials } = await startCredentials();
  const server = serverOf({ url, credentials: { type: "oauth", ...own } });
  const account = credentials.accountFor(server)!;
  const approval = await fetch(await begin(account, browser), { redirect: "manual" });
  await account.finish(browser, new URL(approval.headers.get("location")!));
  const { headers } = (await credentials.sourceFor(server)!.for(alice)) as Credential;
  return (await fetch(url, { method: "POST", headers })).status;
}

test.each<[string, Layout]>([
  ["/mcp", {}],
  ["/mcp", { points: true }],
  ["/mcp", { resourcePath: "/mcp" }],
  ["/mcp", { resourcePath: "/mcp", points: true }],
  ["/mcp/", { resourcePath: "/mcp", points: true }],
  ["/mcp?project=a", { resourcePath: "/mcp", points: true }],
])("%s, behind the SDK's router with %j, needs no setting", async (path, layout) => {
  expect(await statusWith((await startProtected(layout)) + path)).toBe(200);
});

test("its issuer may be written without the slash that the SDK adds", async () => {
  const origin = await startProtected({ resourcePath: "/mcp" });
  expect(await statusWith(`${origin}/mcp`, { issuer: origin })).toBe(200);
});

test("with no resource metadata, the one key that the refusal names is enough", async () => {
  const origin = await startProtected({ resourcePath: "/mcp", hasNoResourceMetadata: true });
  await expect(statusWith(`${origin}/mcp`)).rejects.toThrow(
    `"issuer", which for an older server is ${origin}`,
  );
  expect(await statusWith(`${origin}/mcp`, { issuer: origin })).toBe(200);
});

test("for a resource with a slash that the url lacks, the refusal names the key and its value", async () => {
  const url = `${await startProtected({ resourcePath: "/mcp/", points: true })}/mcp`;
  await expect(statusWith(url)).rejects.toThrow(`if ${url}/ is meant, put it in "resource"`);
  expect(await statusWith(url, { resource: `${url}/` })).toBe(200);
});
