import { InvalidArgumentError, Option } from "commander";
import { printNotes, refuse } from "./output.ts";

/** For `action`: `run` resolves to the exit code. */
export function exitWith<Arguments extends unknown[]>(
  run: (...all: Arguments) => Promise<number>,
): (...all: Arguments) => Promise<void> {
  return async (...all) => {
    process.exitCode = await run(...all);
  };
}

export interface JsonOption {
  json: boolean;
}

/** Parses an option that is a whole number from 1 to `most`. */
export function upTo(most: number, what = "a whole number"): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give ${what} from 1 to ${most}.`);
  };
}

export function concurrencyOption(): Option {
  return new Option("--concurrency <n>", "how many runs at a time").argParser(upTo(64)).default(2);
}

/** For a command with an optional `[owner/repo]`: calls `run` with the repository that is meant. */
export async function inRepository(
  named: string | undefined,
  run: (repository: string) => Promise<number>,
): Promise<number> {
  const { chooseRepository } = await import("../../protocol/operator-client/repository.ts");
  const chosen = await chooseRepository(named);
  if (!chosen.ok) return refuse(chosen.problems);
  printNotes(chosen.value.notes);
  return run(chosen.value.name);
}

/** As `exitWith`, for a command whose one argument is `[owner/repo]`. */
export function exitWithRepository<Options>(
  run: (repository: string, options: Options) => Promise<number>,
): (named: string | undefined, options: Options) => Promise<void> {
  return exitWith((named, options) => inRepository(named, (repository) => run(repository, options)));
}
