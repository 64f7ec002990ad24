import { setTimeout as sleep } from "node:timers/promises";
import type { InventoryItem } from "../domain/drift/inventory.ts";
import type { Checked, Problem } from "../domain/text/problem.ts";
import { code, plural, shorten, some } from "../domain/text/text.ts";
import { InventoryReply } from "../protocol/operator-api/inventory.ts";
import { appliedVersion } from "../server/comments/inventory.ts";
import { chooseRepository, get, post, printJson, printTable } from "./api.ts";
import { printNotes, refuse } from "./problems.ts";

const FIND_WITHIN_MS = 2 * 60_000;
const CHECK_WITHIN_MS = 60 * 60_000;
const MAX_PAUSE_MS = 5000;
const MAX_VALUE_LENGTH = 60;

function isWaiting({ finding, checking }: InventoryReply, check: boolean): boolean {
  return finding || (check && checking > 0);
}

export async function awaitInventory(
  repository: string,
  check: boolean,
  withinMs: number,
): Promise<Checked<InventoryReply>> {
  const path = `/repos/${repository}/inventory`;
  const began = Date.now();
  let reply = await post(path, { check }, InventoryReply);
  while (reply.ok && isWaiting(reply.value, check) && reply.value.stalled.length === 0) {
    const waited = Date.now() - began;
    if (waited > withinMs) break;
    await sleep(Math.min(200 + waited / 10, MAX_PAUSE_MS));
    reply = await get(path, InventoryReply);
  }
  return reply;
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

function row(item: InventoryItem): string[] {
  const { id, applied, outputs } = item;
  const who = applied === null ? ["", ""] : [`${applied.by ?? "unknown"} in #${applied.pull}`, minute(applied.at)];
  const values = Object.entries(outputs).map(
    ([name, { value }]) => `${name}=${shorten(JSON.stringify(value), MAX_VALUE_LENGTH)}`,
  );
  return [id, appliedVersion(item), ...who, holdCell(item), driftCell(item), values.join(" ")];
}

function notesOn({ stacks, issue, fault }: InventoryReply): Problem[] {
  const unknown = stacks.flatMap(({ id, drift }): Problem[] => {
    const verdict = fault === null ? drift?.verdict : undefined;
    if (verdict?.kind !== "unknown") return [];
    return [
      {
        summary: `${code(id)} could not be checked. ${verdict.reason}`,
        remedy: verdict.hint && `See ${verdict.hint}.`,
      },
    ];
  });
  const messages = [issue.url && `The drift issue is ${issue.url}`, issue.trouble];
  return [...unknown, ...messages.flatMap((summary) => (summary ? { summary, remedy: "" } : []))];
}

/** Why the list may lack stacks or results. */
export function gapsIn(reply: InventoryReply, check: boolean): Problem[] {
  if (reply.fault !== null)
    return [
      {
        summary: `The default branch's stacks could not be found. ${reply.fault}`,
        remedy: "`planlock stacks` shows more.",
      },
    ];
  if (!isWaiting(reply, check)) return [];
  const summary = reply.finding
    ? "The default branch's stacks are still being found, so this list may be out of date."
    : `${plural(reply.checking, "stack")} still to check.`;
  return [
    {
      summary,
      remedy:
        reply.stalled.length > 0 ? `Start a worker for the pool ${some(reply.stalled)}.` : "Run this again later.",
    },
  ];
}

export async function runInventory(
  named: string | undefined,
  options: { json: boolean; check: boolean },
): Promise<number> {
  const repository = await chooseRepository(named);
  if (!repository.ok) return refuse(repository.problems);
  const reply = await awaitInventory(repository.value, options.check, options.check ? CHECK_WITHIN_MS : FIND_WITHIN_MS);
  if (!reply.ok) return refuse(reply.problems);
  const { commit, stacks, issue } = reply.value;
  const gaps = gapsIn(reply.value, options.check);
  if (options.json) printJson({ repository: repository.value, commit, complete: gaps.length === 0, issue, stacks });
  else printTable(["Stack", "Applied", "By", "When", "Hold", "Drift", "Outputs"], stacks.map(row));
  printNotes(notesOn(reply.value));
  return gaps.length === 0 ? 0 : refuse(gaps);
}
