import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";
import { printLine, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("operator-token")
    .description("print the bearer token for the API under /api/v1; keep it as secret as PLANLOCK_KEY")
    .action(exitWith(run));
}

async function run(): Promise<number> {
  const { operatorAccess } = await import("../config/environment/environment.ts");
  const { operatorToken } = await import("../config/environment/keyring.ts");
  return show(operatorAccess(process.env), ({ keys }) => printLine(operatorToken(keys)));
}
