import { chromium, type Browser } from "playwright-core";
import { afterAll } from "vitest";
import { needs } from "./programs.js";

/** Gives a file's tests one Chromium, which starts when the first of them asks for it. */
export function sharedBrowser(): () => Promise<Browser> {
  let launched: Promise<Browser> | undefined;
  afterAll(async () => (await launched)?.close());
  return () => (launched ??= chromium.launch({ executablePath: needs("chromium") }));
}
