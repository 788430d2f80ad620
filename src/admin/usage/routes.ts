import { Router, type Response } from "express";
import { z } from "zod";
import type { Catalog } from "../../catalog/catalog.js";
import type { Config } from "../../config/config.js";
import { StoreUnavailable } from "../../store/store.js";
import { parsePeriod } from "../../telemetry/audit-time.js";
import type { Log } from "../../telemetry/log.js";
import type { ViewsReport } from "../../usage/contract.js";
import { daysCsv, rowsCsv, unusedCsv } from "../../usage/csv.js";
import { UsageHistory } from "../../usage/history.js";
import type { UsageRecorder } from "../../usage/recorder.js";
import { rowsMeantBy } from "../../usage/row-names.js";
import { dayOf, KEPT_DAYS } from "../../usage/tables.js";
import { findUnused } from "../../usage/unused.js";
import { offerView, viewCosts } from "../../usage/views.js";
import type { Clock } from "../../util/clock.js";
import type { AdminAccess } from "../api/access.js";
import { ApiError, checked } from "../api/errors.js";
import { admitting, answerErrors } from "../api/routes.js";

const text = z.string().max(4096);
const PERIOD = z.object({ since: text.default("30d"), format: z.enum(["json", "csv"]).default("json") });
const USAGE = PERIOD.extend({
  until: text.optional(),
  by: z.enum(["caller", "group", "server", "tool", "host"]).optional(),
  name: text.optional(),
}).refine(({ by, name }) => by !== undefined || name === undefined, {
  path: ["name"],
  message: 'it needs "by"',
});
const VIEWS = PERIOD.extend({ group: text.optional() });

interface UsageApiOptions {
  readonly usage: UsageRecorder;
  readonly clock: Clock;
  readonly log: Log;
  readonly inForce: () => { readonly config: Config; readonly catalog: Catalog };
}

/** Serves `/admin/api/usage`. Mount it before the rest of the API. */
export function usageApi({ usage, clock, log, inForce }: UsageApiOptions, access: AdminAccess): Router {
  function dayIn(field: string, words: string): number {
    const period = parsePeriod(words, clock.now());
    if (!period)
      throw new ApiError(400, `${field}: write a length such as 30d, a date such as 2030-01-31, or today`);
    return dayOf(period.start);
  }

  async function historyOf(since: string, until = "today"): Promise<UsageHistory> {
    const today = dayOf(clock.now());
    const [from, to] = [dayIn("since", since), Math.min(today, dayIn("until", until))];
    if (from < today - KEPT_DAYS) throw new ApiError(400, `since: usage is kept for ${KEPT_DAYS} days`);
    if (from > to) throw new ApiError(400, "since: it is after the end of the period");
    // Without the latest counts, a tool that is in use could pass for unused.
    if (to >= today - 1 && !(await usage.flushEverywhere())) throw new StoreUnavailable();
    return new UsageHistory(usage.records, { from, to, isUpToToday: to === today });
  }

  const router = Router().use(admitting(access, true));
  router.get("/", async ({ query }, response) => {
    const { since, until, by, name, format } = checked(USAGE, query);
    const history = await historyOf(since, until);
    let report = await history.report(by, name);
    if (by && name !== undefined && report.rows.length === 0) {
      const sums = await history.sums(by);
      const meant = rowsMeantBy(name, by, inForce().catalog).filter((row) => sums.has(row));
      if (meant.length > 1) throw new ApiError(400, `name: write ${meant.join(" or ")}`);
      if (meant.length === 1) report = await history.report(by, meant[0]);
    }
    if (format === "json") response.json(report);
    else download(response, "usage", by && name === undefined ? rowsCsv(by, [report]) : daysCsv(report));
  });
  router.get("/unused", async ({ query }, response) => {
    const { since, format } = checked(PERIOD, query);
    const history = await historyOf(since);
    const { config, catalog } = inForce();
    const report = await findUnused(history, config, catalog);
    if (format === "json") response.json(report);
    else download(response, "unused-tools", unusedCsv(report));
  });
  router.get("/views", async ({ query }, response) => {
    const { since, group } = checked(VIEWS, query);
    const history = await historyOf(since);
    const { config, catalog } = inForce();
    response.json({
      ...history.period,
      views: await viewCosts(config, catalog),
      groups: [...(await history.sums("group")).keys()].sort(),
      offer: group === undefined ? undefined : await offerView(history, group, config, catalog),
    } satisfies ViewsReport);
  });
  router.use((error: unknown, _request: unknown, _response: unknown, next: (error: unknown) => void) =>
    next(
      error instanceof StoreUnavailable
        ? new ApiError(
            503,
            "The store is unavailable. Calls are still counted, and will show once it is back.",
          )
        : error,
    ),
  );
  return Router().use("/admin/api/usage", router.use(answerErrors(log)));
}

/** Without the byte order mark, Excel does not read it as UTF-8. */
function download(response: Response, name: string, lines: readonly string[]): void {
  response.attachment(`${name}.csv`).send(`\uFEFF${lines.join("\r\n")}\r\n`);
}
