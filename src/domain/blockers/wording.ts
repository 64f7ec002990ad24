import type { Problem } from "../text/problem.ts";
import { code } from "../text/text.ts";

/** Plain text, in which `code()` marks names. The views escape the rest, so it may quote anything that a user wrote. */
export interface Words {
  summary: string;
  remedy: string;
}

export interface Wording<Data> {
  label: string;
  words: (data: Data) => Words;
  remediedByApply?: true;
}

/** The label for a blocker that needs none of its own. Any other label is shown before it. */
export const BLOCKED = "⛔ Blocked";

/**
 * Declares one kind of blocker. `label` is an icon and a few words, for the Status column of a stack that it blocks.
 * The parameter of `words` is the data that a rule must give with the code.
 */
export function wording<Data extends object>(label: string, words: (data: Data) => Words): Wording<Data> {
  return { label, words };
}

/** As `wording`, for a blocker whose remedy tells people to apply. Plan-only mode leaves that remedy out. */
export const remediedByApply: typeof wording = (label, words) => ({ label, words, remediedByApply: true });

/** The problem's summary, after its file and line. */
export function locate(problem: Problem): string {
  if (problem.file === undefined) return problem.summary;
  return `${code(problem.line === undefined ? problem.file : `${problem.file}:${problem.line}`)}: ${problem.summary}`;
}

/** For text that comes from outside the rules, such as a tool's error or a mistake in planlock.yml. */
export const PROBLEM = wording(BLOCKED, ({ problem }: { problem: Problem }) => ({
  summary: locate(problem),
  remedy: problem.remedy,
}));
