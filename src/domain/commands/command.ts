import { z } from "zod";
import { BlockerMessage, toMessage, type Blocker } from "../blockers/blocker.ts";
import { Counts } from "../plans/changes.ts";
import { StateId } from "../stacks/stack.ts";

/** Atlantis's `-d`, `-w` and `-p`. Where it is given, it says what `stacks` means. */
export const Selector = z.object({ dir: z.string(), workspace: z.string(), project: z.string() }).partial();
export type Selector = z.infer<typeof Selector>;

const selection = { stacks: z.array(z.string()), selector: Selector.optional() };

/** What each command asks for, as it is stored. `definitions/` has a file for each. */
export const Request = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("plan"), ...selection }),
  z.object({ kind: z.literal("apply"), ...selection, planId: z.string().nullable() }),
  z.object({
    kind: z.literal("allow-destroy"),
    plans: z.array(z.object({ stack: z.string(), planId: z.string() })),
    reason: z.string(),
  }),
  z.object({ kind: z.literal("abandon"), stack: z.string(), reason: z.string() }),
  z.object({ kind: z.literal("accept-state"), stack: z.string(), reason: z.string() }),
  z.object({ kind: z.literal("unlock"), stack: z.string(), reason: z.string() }),
  z.object({ kind: z.literal("promote"), stacks: z.array(z.string()) }),
  z.object({ kind: z.literal("probe"), stacks: z.array(z.string()) }),
  z.object({ kind: z.literal("override-freeze"), reason: z.string() }),
  z.object({ kind: z.literal("cancel") }),
  z.object({ kind: z.literal("help") }),
  z.object({ kind: z.literal("invalid"), blocker: BlockerMessage }),
]);
export type Request = z.infer<typeof Request>;
export type RequestOf<Kind extends Request["kind"]> = Extract<Request, { kind: Kind }>;
export type CommandName = Exclude<Request["kind"], "invalid">;

/** How far GitHub's clock, which dates a command, may be behind the servers'. */
export const CLOCK_SLACK_MS = 60_000;

/** One comment, or one press of the re-run button. */
export const Command = z.object({
  v: z.literal(1),
  /** Unique to the event, so that a repeated webhook stores nothing new. */
  id: z.string(),
  /** Null for the re-run button, which gets no reaction and no answer. */
  commentId: z.number().nullable(),
  author: z.string(),
  /** By GitHub's clock. */
  at: z.number(),
  request: Request,
});
export type Command = z.infer<typeof Command>;

export const StepResult = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("applied"), outputs: z.array(z.string()) }),
  z.object({ kind: z.enum(["failed", "unknown", "refused"]), blockers: z.array(BlockerMessage) }),
]);
export type StepResult = z.infer<typeof StepResult>;

/** One plan that an accepted `/apply` is bound to. */
export const Step = z.object({
  stackId: z.string(),
  state: StateId,
  planId: z.string(),
  counts: Counts,
  /** The states of other steps. Those in `needs` must have succeeded first. Those in `follows` need only have ended. */
  needs: z.array(StateId),
  follows: z.array(StateId),
  /** Whether the steps before it have ended, and no wave or probe keeps it waiting. */
  begun: z.boolean(),
  promoted: z.boolean(),
  result: StepResult.nullable(),
});
export type Step = z.infer<typeof Step>;

export const Answer = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("refused"), blockers: z.array(BlockerMessage) }),
  z.object({ kind: z.literal("done"), message: z.string() }),
  z.object({ kind: z.literal("help") }),
  /** `later` names the stacks that were passed over, as they wait for outputs. */
  z.object({ kind: z.literal("applied"), steps: z.array(Step), later: z.array(z.string()) }),
]);
export type Answer = z.infer<typeof Answer>;

export const Progress = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("pending") }),
  /** No step starts until the holds are `marked` on GitHub, where they outlive the database. */
  z.object({ kind: z.literal("applying"), steps: z.array(Step), later: z.array(z.string()), marked: z.boolean() }),
  z.object({ kind: z.literal("answering"), answer: Answer }),
  /** An answer that calls an outcome unknown is kept, in case the result still comes. */
  z.object({ kind: z.literal("answered"), answer: Answer.optional() }),
]);
export type Progress = z.infer<typeof Progress>;

export const StoredCommand = Command.extend({
  progress: Progress,
  accepted: z.boolean(),
  reacted: z.boolean(),
  /** Results that came after their applies were given up as unknown, and that the answer does not show yet. */
  lateResults: z.array(z.object({ planId: z.string(), result: StepResult })).optional(),
});
export type StoredCommand = z.infer<typeof StoredCommand>;

/** The order in which commands were written, whatever order their webhooks came in. */
export function byWritingOrder(first: Command, second: Command): number {
  return first.at - second.at || (first.commentId ?? 0) - (second.commentId ?? 0);
}

export function refuse(...blockers: Blocker[]): Progress {
  return { kind: "answering", answer: { kind: "refused", blockers: blockers.map(toMessage) } };
}

export function done(message: string): Progress {
  return { kind: "answering", answer: { kind: "done", message } };
}
