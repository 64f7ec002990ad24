import type { AuditEvent } from "../audit/audit.ts";
import type { RepositoryRecord } from "../holds/repository-record.ts";
import { code } from "../text/text.ts";
import type { Freeze } from "./rollout.ts";

/** The freezes that an operator sets and lifts. Each change also drops those that have run out. */

const MAX_INCIDENTS = 50;

interface FreezeChange {
  repoRecord: RepositoryRecord;
  audit: AuditEvent[];
  /** Why the freeze was not set or lifted. */
  refusal?: string;
}

export function inForce(freezes: readonly Freeze[], now: number): Freeze[] {
  return freezes.filter(({ when }) => when.kind !== "dated" || now < (when.until ?? Infinity));
}

function event(kind: AuditEvent["kind"], actor: string, detail: string, at: number): AuditEvent {
  return { v: 1, at, pull: null, head: null, kind, actor, detail };
}

/** A second freeze never replaces the first, which may be wider or longer. */
export function setFreeze(repoRecord: RepositoryRecord, freeze: Freeze, actor: string, now: number): FreezeChange {
  const freezes = inForce(repoRecord.freezes, now);
  const refused = (refusal: string): FreezeChange => ({ repoRecord: { ...repoRecord, freezes }, audit: [], refusal });
  if (freezes.some(({ name }) => name === freeze.name))
    return refused(`The freeze ${code(freeze.name)} is on already. Give this one a \`--name\`.`);
  if (freezes.length >= MAX_INCIDENTS) return refused(`${MAX_INCIDENTS} freezes are on already. Lift one first.`);
  const scope = freeze.stacks.length === 0 ? "" : ` on ${freeze.stacks.join(", ")}`;
  return {
    repoRecord: { ...repoRecord, freezes: [...freezes, freeze] },
    audit: [event("frozen", actor, `${freeze.name}${scope}: ${freeze.reason ?? ""}`, now)],
  };
}

export function liftFreeze(before: RepositoryRecord, name: string, actor: string, now: number): FreezeChange {
  const freezes = inForce(before.freezes, now);
  const repoRecord = { ...before, freezes: freezes.filter((freeze) => freeze.name !== name) };
  if (repoRecord.freezes.length < freezes.length)
    return { repoRecord, audit: [event("freeze-lifted", actor, name, now)] };
  const refusal = `No operator's freeze ${code(name)} is on. One in planlock.yml is lifted by a pull request.`;
  return { repoRecord, audit: [], refusal };
}
