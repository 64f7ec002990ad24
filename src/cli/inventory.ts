import type { Command } from "commander";
import { exitWithRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printNotes, refuse, show } from "./shared/output.ts";

const FIND_WITHIN_MS = 2 * 60_000;
const CHECK_WITHIN_MS = 60 * 60_000;

interface InventoryOptions extends JsonOption {
  check: boolean;
}

export function register(program: Command): void {
  program
    .command("inventory [owner/repo]")
    .description("list each stack with its applied version, hold, drift and outputs")
    .option("--check", "first check the stacks that have a `drift` schedule", false)
    .option("--json", "print JSON", false)
    .action(exitWithRepository(runInventory));
}

async function runInventory(repository: string, { json, check }: InventoryOptions): Promise<number> {
  const { awaitInventory, gapsIn, notesOn } = await import("../protocol/operator-client/inventory.ts");
  const { printInventory } = await import("./views/inventory.ts");
  return show(await awaitInventory(repository, check, check ? CHECK_WITHIN_MS : FIND_WITHIN_MS), (reply) => {
    const { commit, stacks, issue } = reply;
    const gaps = gapsIn(reply, check);
    if (json) printJson({ repository, commit, complete: gaps.length === 0, issue, stacks });
    else printInventory(stacks);
    printNotes(notesOn(reply));
    return gaps.length === 0 ? 0 : refuse(gaps);
  });
}
