import { InvalidArgumentError, type Command } from "commander";
import { PoolName } from "../domain/stacks/pool.ts";
import { concurrencyOption, exitWith } from "./shared/command.ts";

export function register(program: Command): void {
  program
    .command("worker")
    .description("find stacks, plan and apply")
    .addOption(concurrencyOption())
    .option(
      "--pool <name>",
      "the `pool` whose runs it takes, which must be its token's (default: its token's)",
      parsePool,
    )
    .action(
      exitWith(async (options: { concurrency: number; pool?: string }) =>
        (await import("./services/worker.ts")).runWorker(options),
      ),
    );
}

export function parsePool(text: string): string {
  if (PoolName.safeParse(text).success) return text;
  throw new InvalidArgumentError("Use up to 40 lower-case letters, digits, `_` and `-`.");
}
