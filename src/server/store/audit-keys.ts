import { hash } from "node:crypto";
import type { ApplyOutcome } from "../../domain/audit/applies.ts";
import type { AuditEvent } from "../../domain/audit/audit.ts";

// How the index spells what it is asked for. These values are stored, so a change to one needs a migration.

/** An entry is filed under its kind, and an apply under its outcome. */
export type Topic = AuditEvent["kind"] | `outcome ${ApplyOutcome}` | "result without a start" | "unreadable";

export const NO_STACK = 0;
export const POSITIONS_PER_BLOCK = 1024;

export function digestOf(repositoryId: number, name: string): string {
  return hash("sha256", `${repositoryId} ${name}`, "base64url").slice(0, 22);
}

/** 52 bits of a hash. Lines are always read by their repository, so not even a collision shows another's. */
export function keyOf(repositoryId: number, topic: Topic, person: string | undefined, pull?: number): number {
  const named = JSON.stringify([repositoryId, topic, person?.toLowerCase(), pull]);
  return Number.parseInt(hash("sha256", named).slice(0, 13), 16);
}

/** A time as a `bigint` column takes it. */
export function wholeTime(at: number): number {
  return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Math.floor(at), Number.MAX_SAFE_INTEGER));
}
