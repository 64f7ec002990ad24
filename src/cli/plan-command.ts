import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";

export function register(program: Command): void {
  program
    .command("plan [stack...]")
    .description("plan on this machine, with the same table and limit; exits 1 when blocked")
    .action(exitWith(async (stacks: string[]) => (await import("./plan.ts")).runPlan({ stacks, cwd: process.cwd() })));
}
