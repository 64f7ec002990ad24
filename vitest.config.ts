import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { builtSources, SlowestFirst } from "./test/support/vitest-plugins.ts";

export default defineConfig({
  plugins: [builtSources],
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    server: { deps: { external: [/\/dist\/(src|worker|test)\//] } },
    // Files share a process and its modules, as loading them takes longer than most files do. Each undoes what it sets.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    sequence: { sequencer: SlowestFirst },
    // Each wait has a shorter limit of its own, which says what it waited for.
    testTimeout: 360_000,
    hookTimeout: 120_000,
    // One more than the cores, to use the time that scenarios spend waiting for a lease. Any more only add timeouts.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
  },
});
