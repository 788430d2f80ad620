import http from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const alice = keyHolder("alice");

async function answering(status: number): Promise<string> {
  const server = http.createServer((_request, response) => response.writeHead(status).end());
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listenOnLoopback(server)}/mcp`;
}

test("an account goes only to the addresses that it was connected for", async () => {
  const { credentials } = await startCredentials();
  const at = (...ports: number[]) =>
    serverOf({ urls: ports.map((port) => `http://127.0.0.1:${port}/mcp`), credentials: { type: "token" } });
  await credentials.accountFor(at(1, 2))!.saveToken(alice.id, "personal");
  const given = (...ports: number[]) => credentials.sourceFor(at(...ports))!.for(alice);
  expect(await given(2, 1)).toMatchObject({ token: "personal" });
  expect(await given(2)).toMatchObject({ token: "personal" });
  expect(await given(1, 2, 3)).toMatchObject({ code: "needs_account" });
});

test("OAuth is discovered at the second address while the first is down", async () => {
  const [{ credentials }, crm] = [await startCredentials(), await startOAuthUpstream()];
  const server = serverOf({ urls: [await answering(503), crm.upstream.url], credentials: { type: "oauth" } });
  await connect(credentials, server, "alice");
  expect(await whose(crm, credentials.sourceFor(server)!.for(alice))).toBe("alice");
});
