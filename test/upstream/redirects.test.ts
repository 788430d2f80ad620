import { describe, expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import type { Upstream } from "../kit/upstream.js";
import { callsTo, failureOf, front, MODERN, OVER_HTTP, STREAMABLE } from "./support.js";

/** Redirects what comes to /mcp, and gives the paths that tool calls came to. */
function redirect(upstream: Upstream, status: number, location: string): string[] {
  const paths: string[] = [];
  upstream.intercept = ({ url }, response, message) => {
    if (message?.method === "tools/call") paths.push(url!);
    if (url === "/maintenance") return !!response.writeHead(200).end("<p>Back soon</p>");
    return url === "/mcp" && !!response.writeHead(status, { location }).end();
  };
  return paths;
}

describe.each(OVER_HTTP)("$era, $transport", (kind) => {
  test.each([
    ...[301, 302, 303, 307, 308].map((status) => [status, ""] as const),
    ...[301, 302, 303].map((status) => [status, "?done"] as const),
    [302, "https://elsewhere.test/"] as const,
  ])(
    "a tool that runs and answers %i to its own URL or '%s' ran once, and may have run",
    async (status, to) => {
      const { upstream, alice } = await front(kind);
      let runs = 0;
      upstream.intercept = ({ url }, response, message) =>
        message?.method === "tools/call" &&
        ++runs > 0 &&
        !!response.writeHead(status, { location: to || url }).end();
      expect(textOf(await alice.call("up__echo"))).toContain("may have run");
      expect(runs).toBe(1);
    },
  );

  test.each([301, 302, 307, 308])("a server that sends /mcp to /mcp/ with %i works", async (status) => {
    let paths: string[] = [];
    const { upstream, alice } = await front(kind, {
      prepare: (server) => (paths = redirect(server, status, "/mcp/")),
    });
    for (let call = 0; call < 2; call++) expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(callsTo(upstream)).toHaveLength(2);
    const isAskedAgain = kind.transport === "http" && (status === 302 || status === 307);
    expect(paths.filter((path) => path === "/mcp")).toHaveLength(isAskedAgain ? 2 : 0);
  });
});

describe.each(STREAMABLE)("$era", (kind) => {
  test.each([302, 307, 308])("one %i to a maintenance page costs one call", async (status) => {
    const { upstream, alice } = await front(kind);
    await alice.call("up__echo");
    redirect(upstream, status, "/maintenance");
    expect(failureOf(await alice.call("up__echo"))).toBeDefined();
    redirect(upstream, status, "/maintenance");
    const during = upstream.intercept!;
    upstream.intercept = (request, ...rest) => request.url !== "/mcp" && during(request, ...rest);
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  });

  test("a permanent move is forgotten when the new address is gone", async () => {
    const { upstream, alice } = await front(kind, { prepare: (server) => redirect(server, 308, "/new") });
    await alice.call("up__echo");
    upstream.intercept = ({ url }, response) => url === "/new" && !!response.writeHead(404).end();
    await alice.call("up__echo");
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  });

  test("a call that meets a new 301 is not sent again, and the next goes to the new address", async () => {
    const { upstream, alice } = await front(kind);
    await alice.call("up__echo");
    const paths = redirect(upstream, 301, "/new");
    expect(textOf(await alice.call("up__echo"))).toContain("may have run");
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(paths).toEqual(["/mcp", "/new"]);
  });
});

test("a handshake that is redirected without end did not run the call", async () => {
  const { alice } = await front(MODERN, { prepare: (server) => redirect(server, 302, "/mcp") });
  expect(textOf(await alice.call("up__echo"))).toMatch(/redirects without end.*did not run/);
});
