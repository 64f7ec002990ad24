import { z } from "zod";
import type { Problem } from "../text/problem.ts";
import { BLOCKED, type Wording, type Words } from "./wording.ts";
import { APPROVAL } from "./wordings/approval.ts";
import { CHECKS } from "./wordings/checks.ts";
import { COMMANDS } from "./wordings/commands.ts";
import { HOLDS } from "./wordings/holds.ts";
import { LAYERS } from "./wordings/layers.ts";
import { PLANS } from "./wordings/plans.ts";
import { PULLS } from "./wordings/pulls.ts";
import { ROLLOUTS } from "./wordings/rollouts.ts";
import { RUNS } from "./wordings/runs.ts";
import { STATES } from "./wordings/states.ts";

/** Every kind of blocker, by its code. A stack with several blockers shows the label that comes first here. */
const TABLE = {
  ...STATES,
  ...PLANS,
  ...PULLS,
  ...HOLDS,
  ...ROLLOUTS,
  ...LAYERS,
  ...APPROVAL,
  ...CHECKS,
  ...RUNS,
  ...COMMANDS,
};

export type BlockerCode = keyof typeof TABLE;
type DataOf = { [Code in BlockerCode]: Parameters<(typeof TABLE)[Code]["words"]>[0] };
const WORDINGS: { [Code in BlockerCode]: Wording<DataOf[Code]> } = TABLE;

/** A reason that something may not happen yet, as a rule returns it: a code, and the data that its wording needs. */
export type Blocker = (
  | { [Code in BlockerCode]: { code: Code } & DataOf[Code] }[BlockerCode]
  /** One that a record holds, such as the error of a failed run. It keeps the code and words that it was stored with. */
  | { code: "stored"; message: BlockerMessage }
) & {
  /** The stack that it is listed under, as `onStack` sets it. */
  stackId?: string;
};

function isCode(code: string): code is BlockerCode {
  return Object.hasOwn(TABLE, code);
}

/** A blocker in words, as it is stored and shown. */
export const BlockerMessage = z.object({
  /** A record from another release may hold a code that this one lacks. Its words are shown all the same. */
  code: z.string().transform((code) => (isCode(code) ? code : "note")),
  summary: z.string(),
  remedy: z.string(),
  /** Absent when it concerns the whole pull request. */
  stackId: z.string().optional(),
});
export type BlockerMessage = z.infer<typeof BlockerMessage>;

function wordsOf<Code extends BlockerCode>(code: Code, data: DataOf[Code]): Words {
  return WORDINGS[code].words(data);
}

export function toMessage(blocker: Blocker): BlockerMessage {
  const message =
    blocker.code === "stored" ? blocker.message : { code: blocker.code, ...wordsOf(blocker.code, blocker) };
  return blocker.stackId === undefined ? message : { ...message, stackId: blocker.stackId };
}

/** In plan-only mode, nobody is told how to apply. */
export function forPlanOnly(message: BlockerMessage): BlockerMessage {
  return WORDINGS[message.code].remediedByApply ? { ...message, remedy: "" } : message;
}

export function fromStored(messages: readonly BlockerMessage[]): Blocker[] {
  return messages.map((message) => ({ code: "stored", message }));
}

/** The codes whose only data is a `Problem`. */
export type ProblemCode = keyof {
  [
    Code in BlockerCode as [DataOf[Code], { problem: Problem }] extends [{ problem: Problem }, DataOf[Code]]
      ? Code
      : never
  ]: true;
};

export function fromProblems(code: ProblemCode, problems: readonly Problem[]): Blocker[] {
  return problems.map((problem) => ({ code, problem }));
}

export function onStack<Each extends Blocker | BlockerMessage>(stackId: string, blockers: readonly Each[]): Each[] {
  return blockers.map((blocker) => ({ ...blocker, stackId }));
}

const OWN_LABELS = Object.entries(TABLE).filter(([, { label }]) => label !== BLOCKED);

/** The status label for something that has these blockers, of which there is at least one. */
export function labelOf(blockers: readonly BlockerMessage[]): string {
  const codes = new Set<string>(blockers.map(({ code }) => code));
  return OWN_LABELS.find(([code]) => codes.has(code))?.[1].label ?? BLOCKED;
}

/** Whether it is about required checks or the reading of the branch's rules, which no approval would lift. */
export function isAboutChecks({ code }: Blocker | BlockerMessage): boolean {
  return Object.hasOwn(CHECKS, code);
}
