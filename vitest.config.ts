import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Scenario tests each run a server, a worker, Redis and OpenTofu, so more workers than cores only add timeouts.
    maxWorkers: Math.min(Math.max(availableParallelism(), 2), 8),
  },
});
