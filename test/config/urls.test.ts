import { expect, test } from "vitest";
import { loadServer, onlyError, withServer } from "./support.js";

test("several addresses share their login, and one alone is the same as a url", () => {
  expect(loadServer({ urls: ["http://u:p@a/mcp", "http://u:p@b/mcp#x"] }).transport.endpoint).toMatchObject({
    urls: ["http://a/mcp", "http://b/mcp"],
    headers: { authorization: "Basic dTpw" },
  });
  const [one, alone] = [loadServer({ urls: ["http://a/"] }), loadServer({ url: "http://a/" })];
  expect(one.transport.endpoint).toEqual(alone.transport.endpoint);
  expect(one.fingerprint).toBe(alone.fingerprint);
});

test.each([
  [{ urls: [] }, "is empty"],
  [{ urls: "http://a" }, "is not valid"],
  [{ urls: ["http://a", "ftp://b"] }, "not an http or https URL"],
  [{ urls: ["http://a", "http://A/"] }, "listed twice"],
  [{ urls: ["http://u:p@a", "http://b"] }, "user name or password"],
  [{ urls: ["http://a"], url: "http://b" }, 'both "url" and "urls"'],
  [{ urls: ["http://a"], command: "a" }, 'both "command" and "urls"'],
])("%j is refused", (server, problem) => {
  expect(onlyError(withServer(server))).toContain(problem);
});
