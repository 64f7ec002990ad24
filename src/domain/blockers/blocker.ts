import { z } from "zod";
import type { Problem } from "../text/problem.ts";
import { code } from "../text/text.ts";

/** A reason that something may not happen yet. */
export const Blocker = z.object({
  code: z.string(),
  summary: z.string(),
  remedy: z.string(),
  /** Absent when it concerns the whole pull request. */
  stackId: z.string().optional(),
});
export type Blocker = z.infer<typeof Blocker>;

export function locate(problem: Problem): string {
  if (problem.file === undefined) return problem.summary;
  return `${code(problem.line === undefined ? problem.file : `${problem.file}:${problem.line}`)}: ${problem.summary}`;
}

export function fromProblems(blockerCode: string, problems: readonly Problem[]): Blocker[] {
  return problems.map((problem) => ({ code: blockerCode, summary: locate(problem), remedy: problem.remedy }));
}

export function onStack(stackId: string, blockers: readonly Blocker[]): Blocker[] {
  return blockers.map((blocker) => ({ ...blocker, stackId }));
}
