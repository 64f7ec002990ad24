import type { Problem } from "../../domain/text/problem.ts";
import { plural } from "../../domain/text/text.ts";
import type { Fault } from "../roots/fault.ts";

export const MAX_NAMED = 5;
const MAX_PROBLEMS = 50;

/** Refuses with the first distinct problems. A fault is worded only if it is shown. */
export function refusalFor(all: readonly (Problem | Fault)[]): { ok: false; problems: Problem[] } {
  const distinct = new Map<string, Problem>();
  let unworded = 0;
  for (const item of all) {
    if ("problem" in item && distinct.size >= MAX_PROBLEMS) unworded += 1;
    else {
      const problem = "problem" in item ? item.problem() : item;
      distinct.set(JSON.stringify([problem.file, problem.line, problem.summary]), problem);
    }
  }
  const problems = [...distinct.values()];
  const more = problems.splice(MAX_PROBLEMS).length + unworded;
  if (more > 0) {
    problems.push({ summary: `${plural(more, "more problem")} left out.`, remedy: "Repair those above first." });
  }
  return { ok: false, problems };
}
