import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { entriesOf } from "../../../../sandbox/paths.js";
import type { InstalledProgram } from "./recipe.js";

/**
 * The fetch server reads pages with readabilipy, which runs `npm install` inside its own package if its Node
 * modules are missing, and fails every call where it cannot write. Without a manifest it uses its Python reader.
 */
export async function stopReadabilipyInstalling({ bin }: InstalledProgram): Promise<void> {
  const lib = join(dirname(bin), "lib");
  for (const { name } of entriesOf(lib)) {
    const folder = join(lib, name, "site-packages", "readabilipy", "javascript");
    if (existsSync(folder) && !existsSync(join(folder, "node_modules")))
      await rm(join(folder, "package.json"), { force: true });
  }
}
