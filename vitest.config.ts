import { defineConfig } from "vitest/config";
import { LeftOutReporter } from "./test/kit/left-out.js";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 30_000,
    hookTimeout: 30_000,
    reporters: ["default", new LeftOutReporter()],
  },
});
