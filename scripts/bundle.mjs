// Joins the command's modules, since loading them one by one takes a third of its start-up.
// It reads what tsc has written, and leaves that for the library and the workers.
import { isAbsolute } from "node:path";
import { build } from "rolldown";

const isDependency = (id) => !isAbsolute(id) && !id.startsWith(".") && !id.includes("@oxc-project/runtime");

await build({
  input: { "cli/main": "./dist/cli/main.js" },
  platform: "node",
  external: isDependency,
  // One folder deep, as `util/package.js` is, which finds the package's root from its own place.
  output: { dir: "dist", chunkFileNames: "chunks/[name].js", keepNames: true },
});
