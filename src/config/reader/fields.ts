import { z } from "zod";
import { LONGEST_TIMER_MS } from "../../util/clock.js";

export const MIB = 1024 * 1024;

export const text = z.string().min(1);
export const texts = z.array(text);
export const scalar = z.union([z.string(), z.number(), z.boolean()]);

export function duration(fallback: number, description: string, min = 1): z.ZodDefault<z.ZodInt> {
  return z.int().min(min).max(LONGEST_TIMER_MS).default(fallback).describe(description);
}

export function amount(fallback: number, description: string, min = 1): z.ZodDefault<z.ZodInt> {
  return z.int().min(min).default(fallback).describe(description);
}

/** A schema's output once loaded, which nothing may change. */
export type Loaded<Schema extends z.ZodType> = DeepReadonly<z.output<Schema>>;

type DeepReadonly<T> = T extends object ? { readonly [K in keyof T]: DeepReadonly<T[K]> } : T;
