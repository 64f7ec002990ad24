import type { InventoryItem } from "../../domain/drift/inventory.ts";
import { shorten } from "../../domain/text/text.ts";
import { appliedVersion } from "../../server/comments/inventory.ts";
import { printTable } from "../shared/output.ts";

const MAX_VALUE_LENGTH = 60;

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

function row(item: InventoryItem): string[] {
  const { id, applied, outputs } = item;
  const who = applied === null ? ["", ""] : [`${applied.by ?? "unknown"} in #${applied.pull}`, minute(applied.at)];
  const values = Object.entries(outputs).map(
    ([name, { value }]) => `${name}=${shorten(JSON.stringify(value), MAX_VALUE_LENGTH)}`,
  );
  return [id, appliedVersion(item), ...who, holdCell(item), driftCell(item), values.join(" ")];
}

export function printInventory(stacks: readonly InventoryItem[]): void {
  printTable(["Stack", "Applied", "By", "When", "Hold", "Drift", "Outputs"], stacks.map(row));
}
