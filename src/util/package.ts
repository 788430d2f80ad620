import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** The folder that holds `package.json`. No module may rely on its own path, which bundling changes. */
export const PACKAGE_ROOT: string = dirname(
  createRequire(import.meta.url).resolve("mcp-manifold/package.json"),
);

/** A file in `dist`, even when the gateway is run from its source. */
export function builtFile(path: string): string {
  return join(PACKAGE_ROOT, "dist", path);
}
