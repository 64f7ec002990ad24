import type { Command } from "commander";
import { InventoryItem } from "../domain/drift/inventory.ts";
import { shorten } from "../domain/text/text.ts";
import { exitWith, inRepository, type JsonOption } from "./shared/command.ts";
import { printJson, printNotes, printTable, refuse, show } from "./shared/output.ts";

const FIND_WITHIN_MS = 2 * 60_000;
const CHECK_WITHIN_MS = 60 * 60_000;
const MAX_VALUE_LENGTH = 60;

interface InventoryOptions extends JsonOption {
  check: boolean;
}

export function register(program: Command): void {
  program
    .command("inventory [owner/repo]")
    .description("list each stack with its applied version, hold, drift and outputs")
    .option("--check", "first check the stacks that have a `drift` schedule", false)
    .option("--json", "print JSON", false)
    .action(
      exitWith((named: string | undefined, options: InventoryOptions) =>
        inRepository(named, (repository) => runInventory(repository, options)),
      ),
    );
}

async function runInventory(repository: string, { json, check }: InventoryOptions): Promise<number> {
  const { awaitInventory, gapsIn, notesOn } = await import("../protocol/operator-client/inventory.ts");
  const { appliedVersion } = await import("../server/comments/inventory.ts");
  return show(await awaitInventory(repository, check, check ? CHECK_WITHIN_MS : FIND_WITHIN_MS), (reply) => {
    const { commit, stacks, issue } = reply;
    const gaps = gapsIn(reply, check);
    const rows = stacks.map((item) => row(item, appliedVersion(item)));
    if (json) printJson({ repository, commit, complete: gaps.length === 0, issue, stacks });
    else printTable(["Stack", "Applied", "By", "When", "Hold", "Drift", "Outputs"], rows);
    printNotes(notesOn(reply));
    return gaps.length === 0 ? 0 : refuse(gaps);
  });
}

function minute(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")}Z`;
}

function holdCell({ hold }: InventoryItem): string {
  if (hold === null) return "";
  const remarks = [
    hold.status === "held" ? [] : hold.status,
    [null, "applied"].includes(hold.outcome) ? [] : `apply ${hold.outcome}`,
  ];
  return [`#${hold.pull}`, ...remarks.flat()].join(", ");
}

function driftCell({ drift }: InventoryItem): string {
  if (drift === null) return "no schedule";
  const { verdict, at } = drift;
  if (verdict === null) return "not checked yet";
  const counts =
    verdict.kind === "drifted" ? ` +${verdict.counts.add} ~${verdict.counts.change} -${verdict.counts.destroy}` : "";
  return `${verdict.kind}${counts}${at === null ? "" : `, ${minute(at)}`}`;
}

function row(item: InventoryItem, version: string): string[] {
  const { id, applied, outputs } = item;
  const who = applied === null ? ["", ""] : [`${applied.by ?? "unknown"} in #${applied.pull}`, minute(applied.at)];
  const values = Object.entries(outputs).map(
    ([name, { value }]) => `${name}=${shorten(JSON.stringify(value), MAX_VALUE_LENGTH)}`,
  );
  return [id, version, ...who, holdCell(item), driftCell(item), values.join(" ")];
}
