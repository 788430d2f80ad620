import { writeFileSync } from "node:fs";
import { join } from "node:path";
import request from "supertest";
import { describe, expect, test } from "vitest";
import { createCertificates } from "../kit/certificates.js";
import { AUTH, tempFolder } from "../kit/gateway.js";
import { connect, ERAS, exchange, RawHost } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { setUp } from "./support.js";

const APP = "https://app.example.com";

describe.each(ERAS)("the API key of a %s host", (era) => {
  const NONE = 'Bearer realm="mcp-manifold"';
  const WRONG = `${NONE}, error="invalid_token"`;

  test.each([
    [{ authorization: "Bearer alice-key" }, 200, undefined],
    [{ authorization: "bearer alice-key" }, 200, undefined],
    [{ "x-api-key": "alice-key" }, 200, undefined],
    [{ "x-api-key": "alice-key", authorization: "Bearer for-a-proxy" }, 200, undefined],
    [{}, 401, NONE],
    [{ authorization: "Basic alice-key" }, 401, NONE],
    [{ authorization: "Bearer alice-ke" }, 401, WRONG],
    [{ "x-api-key": "alice" }, 401, WRONG],
  ])("%j gets %d", async (given, status, challenge) => {
    const host = await connect((await setUp({ auth: AUTH })).url, era, { key: "alice-key" });
    const answer = await host.start("tools/list", {}, { headers: { authorization: undefined, ...given } })
      .ended;
    expect([answer.status, answer.headers["www-authenticate"]]).toEqual([status, challenge]);
  });

  test("stops at the gateway, as cookies do", async () => {
    const { url, upstream } = await setUp({ auth: AUTH });
    const headers = { cookie: "a=alice-key", "x-api-key": "alice-key" };
    await (await connect(url, era, { key: "alice-key", headers })).call("up__echo");
    expect(JSON.stringify(upstream.requests("tools/call")[0]!.headers)).not.toContain("alice-key");
  });
});

test("without a key, a server's name cannot be told from any other", async () => {
  const { url } = await setUp({ auth: AUTH });
  for (const name of ["up", "absent"]) expect((await exchange(`${url}/${name}`, {}).ended).status).toBe(401);
});

describe("the guards", () => {
  async function statusFor(settings: object, given: Record<string, string>): Promise<number> {
    const { url, gateway } = await setUp(settings);
    const headers = JSON.parse(JSON.stringify(given).replace("PORT", String(gateway.port)));
    return (await new RawHost(url, "modern", { key: "alice-key", headers }).start("tools/list").ended).status;
  }

  test.each([
    [{ host: "localhost:PORT" }, 200],
    [{ host: "[::1]:PORT" }, 200],
    [{ origin: "http://localhost:PORT" }, 200],
    [{ host: "gateway.example.com" }, 403],
    [{ host: "localhost.example.com" }, 403],
    [{ host: "127.0.0.1.example.com" }, 403],
    [{ forwarded: "for=192.0.2.1" }, 403],
    [{ "x-forwarded-for": "192.0.2.1" }, 403],
    [{ origin: APP }, 403],
    [{ origin: "http://localhost:1" }, 403],
    [{ origin: "null" }, 403],
  ])("with no auth, %j gets %d", async (headers, status) => {
    expect(await statusFor({}, headers)).toBe(status);
  });

  test.each([
    [{ host: "mcp.example.com", "x-forwarded-for": "192.0.2.1" }, 200],
    [{ origin: "https://mcp.example.com" }, 200],
    [{ origin: APP }, 200],
    [{ origin: `${APP}.example.org` }, 403],
  ])("with auth, %j gets %d", async (headers, status) => {
    const listen = { publicUrl: "https://mcp.example.com", allowedOrigins: [APP] };
    expect(await statusFor({ auth: AUTH, listen }, headers)).toBe(status);
  });
});

test("a preflight from an allowed origin is answered before authentication", async () => {
  const { gateway } = await setUp({ auth: AUTH, listen: { allowedOrigins: [APP] } });
  const asked = "authorization, mcp-protocol-version, mcp-param-region";
  const preflight = (origin: string) =>
    request(gateway.origin).options("/mcp").set({ origin, "access-control-request-headers": asked });

  await preflight(APP)
    .expect(204)
    .expect("access-control-allow-origin", APP)
    .expect("access-control-allow-headers", asked)
    .expect("access-control-allow-methods", /POST/);
  expect((await preflight("https://other.example.com").expect(403)).headers).not.toHaveProperty(
    "access-control-allow-origin",
  );
  await request(gateway.origin)
    .post("/mcp")
    .set({ origin: APP })
    .expect(401)
    .expect("access-control-expose-headers", /Mcp-Session-Id.*WWW-Authenticate/);
});

test("listen.tls serves HTTPS alone", async () => {
  const { ca, cert, key } = createCertificates();
  const folder = tempFolder();
  writeFileSync(join(folder, "cert.pem"), cert);
  writeFileSync(join(folder, "key.pem"), key);
  const { url, gateway } = await setUp({ listen: { tls: { cert: "cert.pem", key: "key.pem" } } }, { folder });
  const host = new RawHost(url, "modern");
  const message = host.message("tools/list");
  const headers = JSON.parse(JSON.stringify(host.headers(message)));

  expect(url).toMatch(/^https:/);
  const { body } = await request(gateway.origin).post("/mcp").ca(ca).set(headers).send(message).expect(200);
  expect(body.result.tools).toHaveLength(2);
  expect((await exchange(url.replace("https", "http"), {}).ended).status).toBe(0);
});

describe("health", () => {
  test("needs no key, gives no details, and ignores a dead upstream", async () => {
    const { gateway, upstream, url } = await setUp({ auth: AUTH });
    await upstream.stop();
    expect((await (await connect(url, "modern", { key: "bob-key" })).call("up__echo")).isError).toBe(true);
    await request(gateway.origin).get("/healthz").expect(200, { status: "ok" });
    await request(gateway.origin).get("/readyz").expect(200, { status: "ok" });
    await request(gateway.origin).get("/%zz").expect(404).expect("content-type", /json/);
  });

  test("is live but not ready while calls drain", async () => {
    const { gateway, url, held } = await setUp();
    (await connect(url, "modern")).start("tools/call", { name: "up__hold" });
    await until(() => expect(held).toHaveLength(1));
    void gateway.stop();
    await request(gateway.origin).get("/readyz").expect(503);
    await request(gateway.origin).get("/healthz").expect(200);
  });
});
