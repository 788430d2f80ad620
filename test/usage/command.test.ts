import { expect, test } from "vitest";
import { rowsCsv } from "../../src/usage/csv.js";
import { sandbox } from "../cli/support.js";
import { call, start } from "./support.js";

test("the command prints tables, JSON and CSV", async () => {
  const { url, origin, passDays } = await start();
  const { run } = sandbox();
  const usage = (...args: string[]) => run("usage", "--url", origin, "--key", "alice-key", ...args);
  await call(url, "bob", "files__echo", '=HYPERLINK("x"),\n1');
  await passDays(2);
  await call(url, "bob", "files__sad", "Zed");

  const [days, json, daily, unused, early, offer, views, both] = await Promise.all([
    usage("--since", "30d"),
    usage("--by", "caller", "--json"),
    usage("--by", "host", "--daily", "--csv"),
    usage("--unused", "--since", "1d", "--csv"),
    usage("--unused"),
    usage("--view-for", "eng"),
    usage("--views"),
    usage("--csv", "--json"),
  ]);
  expect(days.stdout).toMatch(
    /^DAY +CALLS +FAILURES.*\n2030-01-01 +1 +0 .*\n2030-01-02 +0 .*\n2030-01-03 +1 +1 /,
  );
  expect(days.stdout).toContain("counted on 3 of these 31 days");
  expect(JSON.parse(json.stdout)).toMatchObject({
    ok: true,
    rows: [{ name: "key:bob", calls: 2, failures: 1 }],
  });
  expect(daily.stdout.split("\n")).toEqual([
    "host,from,to,calls,failures,mean_ms,max_ms,result_bytes,max_result_bytes",
    expect.stringMatching(/^"'=HYPERLINK\(""x""\),[^"]+1",2030-01-01,2030-01-01,1,0,/),
    expect.stringMatching(/^"Zed",2030-01-03,2030-01-03,1,1,/),
    "",
  ]);
  expect(unused.stdout.match(/files\/\w+/g)).toEqual(["files/echo", "files/idle", "files/broken"]);
  expect(early.stdout).toMatch(/^0 tools known to be unused.*\nToo early to say for 2 tools/);
  expect(JSON.parse(`{${offer.stdout}}`)).toEqual({
    "used-by-eng": { include: ["files/echo", "files/sad"] },
  });
  expect(views.stdout).toMatch(/\/mcp +4 +\d+/);
  expect(both.stderr).toContain("cannot be used with");
}, 60_000);

test("what a spreadsheet would take for a formula, number or date gets an apostrophe", () => {
  const cellOf = (name: string) => rowsCsv("host", [{ rows: [{ name }] } as any])[1]!.split(",")[0];
  for (const name of [
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    " =1",
    "＝1",
    "007",
    "1e5",
    "(5)",
    "TRUE",
    "MAR1",
    "#N/A",
  ])
    expect(cellOf(name)).toBe(`"'${name}"`);
  for (const name of ["key:bob", "(other)", "équipe", "marketing"]) expect(cellOf(name)).toBe(`"${name}"`);
});
