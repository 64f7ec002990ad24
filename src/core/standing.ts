import { isDeepStrictEqual } from "node:util";
import { entryOf, openSteps, type Docket, type Halt, type Plan, type Settlement } from "./docket.ts";
import { foreignHolds, stateEntry, type Hold, type Ledger } from "./ledger.ts";
import { applyBranch, notDraft } from "./rules/origin.ts";
import type { Binding } from "./run.ts";
import type { Situation } from "./situation.ts";
import type { Stack } from "./stack.ts";

export type Status =
  | { kind: "fork" | "planning" }
  | { kind: "abandoned"; by: string }
  | { kind: "halted"; halt: Halt }
  /** `plan` is null for an apply of code that has since been replaced, and is not planned until the apply ends. */
  | { kind: "applying" | "applied"; plan: Plan | null }
  | { kind: "planned" | "no-changes"; plan: Plan };

/** Where one affected stack stands. */
export interface Standing {
  stack: Stack;
  status: Status;
  /** Another pull request's hold on it. */
  heldBy: Hold | undefined;
  /** Whether a plan made now could only be a preview. */
  previewOnly: boolean;
  /** The plan that may be acted on, if there is one. */
  plan: Plan | undefined;
}

export function bindingOf(docket: Docket, ledger: Ledger, stack: Stack): Binding {
  const { generation } = stateEntry(ledger, stack.state);
  return { revision: docket.revision?.serial ?? 0, digest: stack.digest, generation };
}

export function expiresAt(stack: Stack, plan: Plan): number {
  return plan.plannedAt + stack.rules.planTtlMs;
}

function validPlan({ docket, ledger, now }: Situation, stack: Stack, previewOnly: boolean): Plan | undefined {
  const { plan } = entryOf(docket, stack.state);
  if (plan === null || plan.retired || (plan.preview && !previewOnly)) return undefined;
  if (!isDeepStrictEqual(plan.binding, bindingOf(docket, ledger, stack))) return undefined;
  return plan.preview || now < expiresAt(stack, plan) ? plan : undefined;
}

/** Any later apply replaces the hold's record, and any unlock removes it. */
function isApplied(ledger: Ledger, pull: number, state: string, digest: string): boolean {
  const { hold } = stateEntry(ledger, state);
  return hold?.pull === pull && hold.apply?.outcome === "applied" && hold.apply.digest === digest;
}

/** Whether a pull request's records show that a state matches these inputs, at whatever commit they were seen. */
export function settlement(docket: Docket, ledger: Ledger, pull: number, state: string, digest: string): Settlement {
  const { plan, abandoned } = entryOf(docket, state);
  if (abandoned?.digest === digest) return "abandoned";
  if (isApplied(ledger, pull, state, digest)) return "applied";
  if (plan === null || plan.preview || plan.retired || plan.summary.hasChanges) return "unapplied";
  const { generation } = stateEntry(ledger, state);
  return plan.binding.digest === digest && plan.binding.generation === generation ? "no-changes" : "unapplied";
}

function statusOf(situation: Situation, { stack, heldBy, plan }: Omit<Standing, "status">, applying: boolean): Status {
  const { docket, ledger, facts } = situation;
  const entry = entryOf(docket, stack.state);
  if (facts.fork) return { kind: "fork" };
  if (applying) return { kind: "applying", plan: entry.plan?.binding.digest === stack.digest ? entry.plan : null };
  if (heldBy === undefined && entry.abandoned?.digest === stack.digest)
    return { kind: "abandoned", by: entry.abandoned.by };
  if (isApplied(ledger, facts.number, stack.state, stack.digest)) return { kind: "applied", plan: entry.plan };
  const { halt } = entry;
  if (
    halt !== null &&
    (halt.kind !== "plan-failed" || isDeepStrictEqual(halt.binding, bindingOf(docket, ledger, stack)))
  ) {
    return { kind: "halted", halt };
  }
  if (plan === undefined) return { kind: "planning" };
  const unchanged = !plan.summary.hasChanges && !plan.preview && heldBy === undefined;
  return { kind: unchanged ? "no-changes" : "planned", plan };
}

export function standings(situation: Situation, stacks: readonly Stack[]): Standing[] {
  const { docket, ledger, facts } = situation;
  const holdOn = foreignHolds(ledger, facts.number);
  const applying = new Set(openSteps(docket).map(({ step }) => step.state));
  return stacks.map((stack) => {
    const heldBy = holdOn(stack);
    const previewOnly = heldBy !== undefined || [...notDraft(facts), ...applyBranch(facts, stack)].length > 0;
    const basis = { stack, heldBy, previewOnly, plan: validPlan(situation, stack, previewOnly) };
    return { ...basis, status: statusOf(situation, basis, applying.has(stack.state)) };
  });
}

export function isSettled({ status }: Standing): boolean {
  return status.kind === "applied" || status.kind === "no-changes" || status.kind === "abandoned";
}
