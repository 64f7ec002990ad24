import type { Problem } from "../../domain/text/problem.ts";
import { plural } from "../../domain/text/text.ts";

export const MAX_NAMED = 5;
const MAX_PROBLEMS = 50;

/** Refuses with the first distinct problems. A problem that is given as a function is worded only if it is shown. */
export function refusalFor(all: readonly (Problem | (() => Problem))[]): { ok: false; problems: Problem[] } {
  const distinct = new Map<string, Problem>();
  let unworded = 0;
  for (const item of all) {
    if (typeof item === "function" && distinct.size >= MAX_PROBLEMS) unworded += 1;
    else {
      const problem = typeof item === "function" ? item() : item;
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
