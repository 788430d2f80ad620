/** What `work` gives, or `undefined` if it throws, as for a file that may be missing or text that may not be JSON. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
