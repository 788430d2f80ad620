import { setTimeout as delay } from "node:timers/promises";

export async function waitFor(
  what: string,
  isSo: () => boolean | Promise<boolean>,
  { limitMs = 30_000, pollMs = 10 } = {},
): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!(await isSo())) {
    if (performance.now() > deadline) throw new Error(`waited ${limitMs} ms for ${what}`);
    await delay(pollMs);
  }
}

export function within<T>(ms: number, work: Promise<T>, what = "it"): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`${what} took over ${ms} ms`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A promise that a test settles when it is ready. */
export function gate(): { opened: Promise<void>; open: () => void } {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export function objectOf(members: number): Record<string, number> {
  return Object.fromEntries(range(members).entries());
}

/** Does something many times, a few at once. */
export async function times<T>(
  count: number,
  work: (index: number) => Promise<T>,
  atOnce = 32,
): Promise<T[]> {
  const results: T[] = [];
  let next = 0;
  await Promise.all(
    range(atOnce).map(async () => {
      for (let index = next++; index < count; index = next++) results[index] = await work(index);
    }),
  );
  return results;
}
