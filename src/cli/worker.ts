import { InvalidArgumentError, type Command } from "commander";
import { DEFAULT_POOL, PoolName } from "../domain/stacks/pool.ts";
import { concurrencyOption, exitWith } from "./shared/command.ts";

export function register(program: Command): void {
  program
    .command("worker")
    .description("find stacks, plan and apply")
    .addOption(concurrencyOption())
    .option("--pool <name>", "take the runs of stacks with this `pool`", parsePool, DEFAULT_POOL)
    .action(
      exitWith(async (options: { concurrency: number; pool: string }) =>
        (await import("./services/worker.ts")).runWorker(options),
      ),
    );
}

function parsePool(text: string): string {
  if (PoolName.safeParse(text).success) return text;
  throw new InvalidArgumentError("Use up to 40 lower-case letters, digits, `_` and `-`.");
}
