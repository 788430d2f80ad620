import { expect, test } from "vitest";
import { connect } from "../kit/raw-host.js";
import { setUp } from "./support.js";

test("a server's stray byte reaches a host as valid UTF-8", async () => {
  const { url, upstream } = await setUp();
  upstream.intercept = (_request, response, { id, method }) => {
    if (method !== "tools/call") return false;
    const result = '{"content":[{"type":"text","text":"caf\xe9"}],"n":9007199254740993}';
    response.writeHead(200, { "content-type": "application/json" });
    return !!response.end(`{"jsonrpc":"2.0","id":${id},"result":${result}}`, "latin1");
  };
  const host = await connect(url, "modern");
  const message = host.message("tools/call", { name: "up__echo" });
  const headers = Object.entries(host.headers(message)).filter(([, value]) => value) as [string, string][];
  const answer = await fetch(url, { method: "POST", headers, body: JSON.stringify(message) });
  const text = new TextDecoder("utf-8", { fatal: true }).decode(await answer.arrayBuffer());
  expect(text).toContain('"caf\uFFFD"}],"n":9007199254740993');
});
