import type { Change, PlanSummary } from "../../src/domain/plans/changes.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Redactor } from "./redactor.ts";

/** Ids, digests and versions bind a plan and stay as they are. So does a discovery, which is given no secret. */
export function redactOutcome(redactor: Redactor, outcome: Outcome): Outcome {
  switch (outcome.kind) {
    case "read":
      return { ...outcome, outputs: redactNames(redactor, outcome.outputs) };
    case "lacks-outputs":
      return { ...outcome, dependencies: redactEach(redactor, outcome.dependencies) };
    case "planned":
      return {
        ...outcome,
        summary: redactSummary(redactor, outcome.summary),
        changes: { ...outcome.changes, listed: outcome.changes.listed.map((change) => redactChange(redactor, change)) },
      };
    case "applied": {
      // Other stacks may read an output, and one with a mark in it would be a wrong value rather than a missing one.
      const clean = Object.entries(outcome.outputs).filter(
        ([name, { type, value }]) => !redactor.holdsSecret(JSON.stringify([name, type, value])),
      );
      return { ...outcome, outputs: Object.fromEntries(clean) };
    }
    case "failed":
    case "apply-failed":
      return { ...outcome, problems: outcome.problems.map((problem) => redactProblem(redactor, problem)) };
    case "retry":
    case "plan-unusable":
    case "apply-unknown":
      return { ...outcome, problem: redactProblem(redactor, outcome.problem) };
    default:
      return outcome;
  }
}

function redactEach(redactor: Redactor, texts: readonly string[]): string[] {
  return texts.map((text) => redactor.redact(text));
}

function redactNames<T>(redactor: Redactor, byName: Readonly<Record<string, T>>): Record<string, T> {
  return Object.fromEntries(Object.entries(byName).map(([name, value]) => [redactor.redact(name), value]));
}

function redactSummary(
  redactor: Redactor,
  { unknownActions, mocked, skipped, outputs, ...summary }: PlanSummary,
): PlanSummary {
  return {
    ...summary,
    unknownActions: redactEach(redactor, unknownActions),
    mocked: redactEach(redactor, mocked),
    ...(skipped !== undefined && { skipped: redactor.redact(skipped) }),
    outputs: {
      present: redactEach(redactor, outputs.present),
      changed: redactEach(redactor, outputs.changed),
      sensitive: redactEach(redactor, outputs.sensitive),
      known: redactNames(redactor, outputs.known),
    },
  };
}

function redactChange(redactor: Redactor, change: Change): Change {
  return {
    action: change.action,
    address: redactor.redact(change.address),
    attributes: redactEach(redactor, change.attributes),
    forcedBy: redactEach(redactor, change.forcedBy),
    remarks: redactEach(redactor, change.remarks),
  };
}

/** A place with a secret in its name is left out, since no such file could be annotated. */
function redactProblem(redactor: Redactor, { summary, remedy, ...place }: Problem): Problem {
  const shown = place.file === undefined || redactor.redact(place.file) === place.file;
  return { summary: redactor.redact(summary), remedy: redactor.redact(remedy), ...(shown ? place : {}) };
}
