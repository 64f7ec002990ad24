import { code, plural, some } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, wording } from "../wording.ts";
import { at, type Located } from "./states.ts";

/** Why a removed stack's destroy may be an accident, so that it needs a maintainer whatever `max_destroy` is. */
export type DestroyDoubt =
  | { why: "successor"; removed: Located; successor: Located }
  | { why: "code-remains" }
  | { why: "shared-lineage"; relative: string }
  | { why: "uncompared"; unread: string[] };

function describeDoubt(doubt: DestroyDoubt): string {
  switch (doubt.why) {
    case "successor":
      return `${code(doubt.successor.id)} uses another state, at ${at(doubt.successor.address)}, and the one at ${at(doubt.removed.address)} still has resources.`;
    case "code-remains":
      return "Its directory still declares resources, and no longer leads to their state.";
    case "shared-lineage":
      return `The state of ${code(doubt.relative)} has its lineage, and may list some of its resources.`;
    case "uncompared":
      return `Another stack may have its state, and that of ${some(doubt.unread)} could not be read to compare them.`;
  }
}

export interface Destroy {
  stack: string;
  planId: string;
  preview: boolean;
  removed: boolean;
}

function howToAllow({ stack, planId, preview, removed }: Destroy): string {
  if (preview) return "This is a preview. The limit is judged again, and can be lifted, once it is planned for real.";
  const allow = typed("allow-destroy", stack, planId);
  return removed
    ? `A maintainer can comment ${allow} to destroy them, or ${typed("abandon", stack)} to leave them in place.`
    : `Push a change that stays within the limit, or a maintainer can comment ${allow}.`;
}

type NotRequested = { why: "bot"; bot: string } | { why: "autoplan" | "when_modified"; stack: string };

export const PLANS = {
  "old-state": wording("⛔ Old state has resources", (data: Destroy & { doubt: DestroyDoubt }) => ({
    summary: describeDoubt(data.doubt),
    remedy: howToAllow(data),
  })),
  "over-max-destroy": wording(
    "⛔ Over `max_destroy`",
    (data: Destroy & { lost: number; forgets: boolean; limit: number }) => ({
      summary: `The plan ${data.forgets ? "destroys or forgets" : "destroys"} ${plural(data.lost, "resource")}, and \`max_destroy\` is ${data.limit}.`,
      remedy: howToAllow(data),
    }),
  ),
  "unknown-action": wording(BLOCKED, ({ actions }: { actions: string[] }) => ({
    summary: `The plan has an action that Planlock cannot count: ${actions.map(code).join(", ")}.`,
    remedy: "Upgrade Planlock, or make the change without that action.",
  })),
  "policy-denied": wording("⛔ Denied by policy", ({ denial }: { denial: string }) => ({
    summary: `A policy denies the plan: ${denial}`,
    remedy: "Push a change that meets it, or change the policy in a pull request of its own.",
  })),
  /** `error` is null when the plan came with no verdict at all. */
  "policy-error": wording(BLOCKED, ({ error }: { error: string | null }) => ({
    summary: `The policies could not be evaluated: ${error ?? "The worker that made the plan did not run them."}`,
    remedy: "Repair them in a pull request of its own, or comment `/plan` if the fault was the worker's.",
  })),
  "policy-warning": wording(BLOCKED, ({ warning }: { warning: string }) => ({ summary: warning, remedy: "" })),
  "not-requested": wording("✋ Waiting for `/plan`", (data: NotRequested) => {
    if (data.why === "bot") {
      return {
        summary: `The bot ${code(data.bot)} opened this pull request, and a plan would run its code with secrets.`,
        remedy: "Someone with write access can read the change, then comment `/plan`. Each push needs that again.",
      };
    }
    const cause = {
      autoplan: "It has `autoplan: false`",
      when_modified: "It reads a changed file that its `when_modified` leaves out",
    }[data.why];
    return {
      summary: `${cause}, so it is planned only on request.`,
      remedy: `Comment ${typed("plan", data.stack)}, or ${typed("plan")} for every affected stack.`,
    };
  }),
  "plan-void": wording(BLOCKED, () => ({
    summary:
      "The plan went void before its turn: its code, its state, an output that it reads or its time limit has moved on.",
    remedy: "Read the new plan in the summary comment, then comment `/apply` again.",
  })),
};
