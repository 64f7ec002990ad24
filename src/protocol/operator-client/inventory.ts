import { setTimeout as sleep } from "node:timers/promises";
import type { Problem, Checked } from "../../domain/text/problem.ts";
import { code, plural, some } from "../../domain/text/text.ts";
import { InventoryReply } from "../operator-api/inventory.ts";
import { get, post } from "./requests.ts";

const MAX_PAUSE_MS = 5000;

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

/** Why the list may lack stacks or results. */
export function gapsIn(reply: InventoryReply, check: boolean): Problem[] {
  if (reply.fault !== null) {
    const summary = `The default branch's stacks could not be found. ${reply.fault}`;
    return [{ summary, remedy: "`planlock stacks` shows more." }];
  }
  if (!isWaiting(reply, check)) return [];
  const summary = reply.finding
    ? "The default branch's stacks are still being found, so this list may be out of date."
    : `${plural(reply.checking, "stack")} still to check.`;
  if (reply.stalled.length === 0) return [{ summary, remedy: "Run this again later." }];
  return [{ summary, remedy: `Start a worker for the pool ${some(reply.stalled)}.` }];
}

export function notesOn({ stacks, issue, fault }: InventoryReply): Problem[] {
  const unknown = stacks.flatMap(({ id, drift }): Problem[] => {
    const verdict = fault === null ? drift?.verdict : undefined;
    if (verdict?.kind !== "unknown") return [];
    const remedy = verdict.hint && `See ${verdict.hint}.`;
    return [{ summary: `${code(id)} could not be checked. ${verdict.reason}`, remedy }];
  });
  const messages = [issue.url && `The drift issue is ${issue.url}`, issue.trouble];
  return [...unknown, ...messages.flatMap((summary) => (summary ? { summary, remedy: "" } : []))];
}
