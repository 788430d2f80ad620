import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/hosts/*.check.ts"],
    env: { REQUIRE_TEST_PROGRAMS: "1" },
    testTimeout: 300_000,
    reporters: ["verbose"],
  },
});
