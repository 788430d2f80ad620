import { z } from "zod";
import { amount, duration } from "../config/reader/fields.js";

export const breakerSchema = z.object({
  failures: amount(5, "Failures in a row that open a circuit."),
  resetMs: duration(10_000, "How long a circuit stays open before a probe."),
});

export const BREAKER = { where: 'in "breaker"', shape: breakerSchema.shape };
