import type { Command } from "commander";
import { exitWithRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printTable, show } from "./shared/output.ts";

export function register(program: Command): void {
  program
    .command("outputs [owner/repo]")
    .description("print the outputs that each stack's last apply recorded")
    .option("--json", "print JSON", false)
    .action(exitWithRepository(runOutputs));
}

async function runOutputs(repository: string, { json }: JsonOption): Promise<number> {
  const { readOutputs } = await import("../protocol/operator-client/runs.ts");
  return show(await readOutputs(repository), (stacks) => {
    if (json)
      return printJson(
        stacks.map(({ stackId, planId, at, outputs }) => ({ id: stackId, plan: planId, at: new Date(at), outputs })),
      );
    const rows = stacks.flatMap(({ stackId, outputs }) =>
      Object.entries(outputs).map(([name, { value }]) => [stackId, name, JSON.stringify(value)]),
    );
    return printTable(["Stack", "Output", "Value"], rows);
  });
}
