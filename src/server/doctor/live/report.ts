import { printable } from "../../../domain/text/text.ts";
import type { Finding } from "../finding.ts";
import { INDENT, labelled, withTally } from "../report.ts";
import { AREAS, ASSUMPTIONS, type Assumption } from "./assumptions.ts";
import type { Outcome } from "./trial.ts";

export interface LiveFinding extends Pick<Assumption, "area" | "summary" | "neededFor"> {
  id: string;
  status: Finding["status"];
  seen: string;
}

const LABELS = { passed: "held", warning: "differs", failed: "FAILED", unchecked: "not tried" };
const TALLIES = { ...LABELS, warning: "differed harmlessly", failed: "failed" };

/** Every assumption. Those that the trial did not reach get `why`. */
export function findingsOf(outcomes: ReadonlyMap<string, Outcome>, why: string): LiveFinding[] {
  return Object.entries<Assumption>(ASSUMPTIONS).map(([id, { area, summary, neededFor, harmless }]) => {
    const { status, seen } = outcomes.get(id) ?? { status: "unchecked", seen: why };
    return { area, id, status: status === "failed" && harmless ? "warning" : status, summary, seen, neededFor };
  });
}

function lines({ area, status, summary, seen, neededFor }: LiveFinding): string[] {
  const isBrief = status === "passed";
  return [
    labelled(status, LABELS[status], isBrief ? `${summary} ${seen}`.trim() : summary),
    ...(isBrief ? [] : [`${INDENT}→ ${printable(seen)}`]),
    ...(area === "throwaway" ? [] : [`${INDENT}Needed for ${neededFor}.`]),
  ];
}

export function liveText(findings: readonly LiveFinding[]): string {
  const sections = Object.entries(AREAS).flatMap(([area, title]) => [
    title,
    ...findings.filter((each) => each.area === area).flatMap(lines),
  ]);
  return withTally(sections, findings, (status) => TALLIES[status]);
}
