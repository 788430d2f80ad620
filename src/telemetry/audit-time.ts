import { DAY_MS, HOUR_MS } from "../util/clock.js";

const UNITS: Readonly<Record<string, number>> = {
  s: 1_000,
  m: 60_000,
  h: HOUR_MS,
  d: DAY_MS,
  w: 7 * DAY_MS,
};
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** The time that a person's words stand for: a whole day, or a moment. It is UTC, as the trail is, unless it says. */
export function parsePeriod(text: string, now: number): { start: number; end: number } | undefined {
  const period = (start: number, length: number): { start: number; end: number } | undefined =>
    Number.isNaN(start) ? undefined : { start, end: start + length };

  const daysAgo = ["today", "yesterday"].indexOf(text);
  if (daysAgo >= 0) return period((Math.floor(now / DAY_MS) - daysAgo) * DAY_MS, DAY_MS);
  const [, count, unit] = /^(\d+)([smhdw])$/.exec(text) ?? [];
  if (unit !== undefined) return period(now - Number(count) * (UNITS[unit] ?? NaN), 1);

  const [, date = "", time, zone = "Z"] = ISO_TIME.exec(text) ?? [];
  // The parser takes February 30 for a day in March.
  if (new Date(date).getUTCDate() !== Number(date.slice(-2))) return undefined;
  return time === undefined
    ? period(Date.parse(date), DAY_MS)
    : period(Date.parse(`${date}T${time}${zone}`), 1);
}
