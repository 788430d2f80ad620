import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));

export function installedVersion(folder: string, name: string): string | undefined {
  const manifest = join(folder, "node_modules", name, "package.json");
  return existsSync(manifest) ? readJson(manifest).version : undefined;
}

/** Installs a folder's own package, unless its pinned dependencies are there already. Gives their versions. */
export function installPinned(folder: string): Record<string, string> {
  const versions: Record<string, string> = readJson(join(folder, "package.json")).dependencies;
  const isInstalled = Object.entries(versions).every(
    ([name, version]) => installedVersion(folder, name) === version,
  );
  if (!isInstalled)
    execSync("npm ci --prefix . --ignore-scripts --no-audit --no-fund", {
      cwd: folder,
      // Standard output is for the caller's own report.
      stdio: ["ignore", 2, 2],
    });
  return versions;
}
