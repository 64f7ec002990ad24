import { sign, verify, type Keyring } from "../../config/environment/keyring.ts";
import { poolOf, type Task } from "../../domain/runs/run.ts";
import type { Lease } from "../../protocol/runs/messages.ts";
import type { Worker } from "../worker-tokens/worker.ts";

/**
 * A granted claim comes with a signed receipt. It shows whose a result is when the database cannot: the run may have
 * left the record, or the database may have gone back to before the claim.
 */
interface Receipt {
  pool: string;
  tokenId: string;
  isApply: boolean;
}

function signed({ ticket, lease }: Lease, facts: string): string {
  return JSON.stringify([ticket.subject, ticket.runId, lease, facts]);
}

export function writeReceipt(keys: Keyring, lease: Lease, task: Task, tokenId: string): string {
  const facts = [poolOf(task), tokenId, task.kind].join(".");
  return `${facts}.${sign(keys, "claim-receipt", signed(lease, facts))}`;
}

/** Undefined unless a server gave it for this run and this lease. */
export function readReceipt(keys: Keyring, lease: Lease): Receipt | undefined {
  const [pool = "", tokenId = "", kind = "", signature = ""] = lease.receipt?.split(".") ?? [];
  const isGenuine = verify(keys, "claim-receipt", signed(lease, [pool, tokenId, kind].join(".")), signature);
  return isGenuine ? { pool, tokenId, isApply: kind === "apply" } : undefined;
}

/**
 * Whether this worker may hand in what the run has left. Any token of the run's pool may, since an outbox outlives a
 * token. A revoked one may only for an apply of its own, whose unsaved state may exist nowhere else.
 */
export function mayDeliver(keys: Keyring, worker: Worker, lease: Lease): boolean {
  const receipt = readReceipt(keys, lease);
  if (worker.kind !== "token" || receipt?.pool !== worker.pool) return false;
  return !worker.revoked || (receipt.isApply && receipt.tokenId === worker.id);
}
