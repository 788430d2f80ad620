import { expect, test } from "vitest";
import { CONFIG, sandbox } from "../cli/support.js";
import { DAY } from "../kit/fake-clock.js";
import { idOf, signedIn, startGateway, statusWith } from "./support.js";

test("sign-ins lists keys, and revoke ends one or all of a person's", async () => {
  const { origin, url } = await startGateway();
  const bob = await signedIn(origin, "bob-key");
  const [first, second] = [await bob.makeKey({ view: "sales" }), await bob.makeKey({ name: "other" })];
  const run = (...args: string[]) => sandbox().run(...args, "--url", url, "--key", "alice-key");

  expect((await run("sign-ins", "bob")).stdout).toMatch(/key:bob +key +ci +View sales +never/);
  expect(await run("revoke")).toMatchObject({ code: 1, stderr: expect.stringContaining("--id or --person") });
  expect(await run("revoke", "--id", "-gone")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has that id"),
  });
  expect((await run("revoke", "--id", idOf(first))).code).toBe(0);
  expect([await statusWith(url, first), await statusWith(url, second)]).toEqual([401, 200]);
  expect((await run("revoke", "--person", "key:bob")).stdout).toContain('remove it from "auth.keys"');
  expect(await statusWith(url, second)).toBe(401);
});

test("key sets expires, and check and doctor warn near it", async () => {
  const { run, write } = sandbox();
  const { entry } = JSON.parse((await run("key", "ci", "--expires", "3d", "--json")).stdout);
  expect(Math.round((Date.parse(entry.expires) - Date.now()) / DAY)).toBe(3);
  expect((await run("key", "ci", "--expires", "2001-01-01")).stderr).toContain("has passed");

  const others = ["2001-01-01", "2999-01-01"].map((expires) => ({
    name: expires,
    key: `${expires}-key`,
    expires,
  }));
  write(CONFIG, { mcpServers: {}, auth: { keys: [entry, ...others] } });
  for (const command of ["check", "doctor"])
    expect((await run(command)).stdout.match(/this key (expires soon|has expired)/g)).toEqual([
      "this key expires soon",
      "this key has expired",
    ]);

  write(CONFIG, { mcpServers: {}, auth: { keys: [{ ...entry, expires: "2027-02-30" }] } });
  expect(await run("check")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("this is not a date"),
  });
});
