import { z } from "zod";

export const EXPIRY_FORMS = "a date such as 2027-03-31, or a time such as 2027-03-31T17:00:00+02:00";

/** A time needs its zone, or replicas could read it differently. */
const EXPIRY = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

/** When a key's `expires` comes, or undefined if it cannot be read. A date means its start, in UTC. */
export function parseExpiry(text: string): number | undefined {
  return EXPIRY.safeParse(text).success ? Date.parse(text) : undefined;
}
