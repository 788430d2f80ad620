import { join } from "node:path";

/** The folder that holds `package.json`. No other module may rely on its own path, which bundling changes. */
export const PACKAGE_ROOT: string = join(import.meta.dirname, "../..");

/** A file in `dist`, even when the gateway is run from its source. */
export function builtFile(path: string): string {
  return join(PACKAGE_ROOT, "dist", path);
}
