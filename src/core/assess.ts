import type { Blocker } from "./blocker.ts";
import { delays } from "./delays.ts";
import { applyGate, planGate, pullGate } from "./gates.ts";
import { stateEntry } from "./ledger.ts";
import type { Problem } from "./problem.ts";
import { notHeld } from "./rules/holds.ts";
import { exceedsLimit, isOverridden } from "./rules/limits.ts";
import { notFork } from "./rules/origin.ts";
import { findings, type Situation } from "./situation.ts";
import { isSettled, standings, type Standing } from "./standing.ts";

/** Best first. Only `success` satisfies branch protection. */
export const LEVELS = ["success", "pending", "action-required", "failure"] as const;
export type Level = (typeof LEVELS)[number];

export interface StackReport extends Standing {
  /** Whether it fails `planlock/plan`. */
  failing: boolean;
  blockers: Blocker[];
  allowedBy: string | undefined;
  /** A pull request whose unlocked change this plan may undo. */
  mayRevert: number | undefined;
}

/** An open pull request as its comment and checks show it. */
export interface Assessment {
  discovering: boolean;
  stacks: StackReport[];
  /** Those that concern the whole pull request. */
  blockers: Blocker[];
  delays: Blocker[];
  notes: Problem[];
  plan: Level;
  apply: Level;
}

function report(situation: Situation, standing: Standing): StackReport {
  const { facts, ledger } = situation;
  const { stack, status, heldBy } = standing;
  const { unlockedFrom } = stateEntry(ledger, stack.state);
  const plain = { ...standing, failing: false, blockers: [], allowedBy: undefined, mayRevert: undefined };
  switch (status.kind) {
    case "fork":
      return { ...plain, failing: true };
    case "halted":
      return { ...plain, failing: true, blockers: [...status.halt.blockers, ...notHeld(ledger, facts.number, heldBy)] };
    case "planned": {
      const { plan } = status;
      const lifted = exceedsLimit(stack, plan) && isOverridden(facts, stack, plan);
      return {
        ...standing,
        failing: planGate(facts, standing, plan).length > 0,
        blockers: applyGate(situation, standing, plan),
        allowedBy: lifted ? (plan.allowedBy ?? undefined) : undefined,
        mayRevert: unlockedFrom === null || unlockedFrom === facts.number ? undefined : unlockedFrom,
      };
    }
    default:
      return plain;
  }
}

function levels(stacks: readonly StackReport[]): { plan: Level; apply: Level } {
  const any = (kind: string): boolean => stacks.some(({ status }) => status.kind === kind);
  if (stacks.every(isSettled)) return { plan: "success", apply: "success" };
  const overtaken = stacks.some(({ status }) => status.kind === "applying" && status.plan === null);
  if (any("planning") || overtaken) return { plan: "pending", apply: "pending" };
  const plan = stacks.some(({ failing }) => failing) ? "failure" : "success";
  if (any("applying")) return { plan, apply: "pending" };
  return { plan, apply: any("halted") || any("fork") ? "failure" : "action-required" };
}

export function assess(situation: Situation, unservedPools: readonly string[] = []): Assessment {
  const current = findings(situation);
  const nothing = {
    discovering: false,
    stacks: [],
    blockers: [],
    delays: delays(situation.docket.runs, unservedPools),
    notes: [],
  };
  switch (current.kind) {
    case "pending":
      return { ...nothing, discovering: true, plan: "pending", apply: "pending" };
    case "failed":
      return { ...nothing, blockers: current.blockers, plan: "failure", apply: "failure" };
    case "found": {
      const stacks = standings(situation, current.found.stacks).map((standing) => report(situation, standing));
      const toApply = stacks.some(({ status }) => status.kind === "planned");
      const blockers = toApply ? pullGate(situation.facts) : stacks.length > 0 ? notFork(situation.facts) : [];
      return { ...nothing, stacks, blockers, notes: current.found.notes, ...levels(stacks) };
    }
  }
}
