import type { Command } from "commander";
import { exitWith } from "./shared/command.ts";
import { refuse, show } from "./shared/output.ts";
import { INTERRUPTED, withStopSignal } from "./shared/signals.ts";

export function register(program: Command): void {
  program
    .command("plan [stack...]")
    .description("plan on this machine, with the same table and limit; exits 1 when blocked")
    .action(exitWith((stacks: string[]) => runPlan({ stacks, cwd: process.cwd() })));
}

/** Gives the exit code: 1 when a stack fails or is blocked, and 130 when interrupted. */
export async function runPlan({ stacks, cwd }: { stacks: string[]; cwd: string }): Promise<number> {
  const { readOperatorSettings } = await import("../config/operator/operator.ts");
  const { dryRun } = await import("../../worker/dry-run/dry-run.ts");
  const { DryRunView } = await import("./views/dry-run.ts");
  const operator = await readOperatorSettings(process.env.PLANLOCK_CONFIG?.trim() || undefined);
  if (!operator.ok) return refuse(operator.problems);
  const view = new DryRunView();
  return withStopSignal(async (signal) => {
    signal.addEventListener("abort", () => process.stderr.write("Stopping.\n"));
    try {
      const done = await dryRun({ cwd, typed: stacks, operator: operator.value, signal }, (event) => view.print(event));
      return show(done, () => (view.printTable() ? 0 : 1));
    } catch (fault) {
      if (signal.aborted) return INTERRUPTED;
      throw fault;
    }
  });
}
