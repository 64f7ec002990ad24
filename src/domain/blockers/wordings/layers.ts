import { MAX_TARGETS } from "../../stacks/target-limits.ts";
import { code, didYouMean, some } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, PROBLEM, wording, remediedByApply } from "../wording.ts";

export const BEHIND_BLOCKED = "⏸️ Planned; goes after a blocked stack";

/** The stacks that must be applied first. */
export interface Ahead {
  ahead: string[];
}

/** An output of the stack `from`. */
export interface Output {
  from: string;
  output: string;
}

export const LAYERS = {
  "behind-failure": wording(BEHIND_BLOCKED, ({ ahead }: Ahead) => ({
    summary: `It goes after ${some(ahead)}, which is blocked.`,
    remedy: "Put that right first.",
  })),
  "behind-deferred": remediedByApply("⏭️ Planned; goes after a deferred stack", ({ ahead }: Ahead) => ({
    summary: `It goes after ${some(ahead)}, which cannot be applied yet.`,
    remedy: "`/apply` passes it over until then.",
  })),
  "out-of-order": wording(BLOCKED, ({ ahead }: Ahead) => ({
    summary: `It goes after ${some(ahead)}, which this command does not apply.`,
    remedy: "Apply that first, or all in order with `/apply`.",
  })),
  "upstream-not-applied": wording(BLOCKED, ({ ahead }: Ahead) => ({
    summary: `It goes after ${some(ahead)}, which was not applied.`,
    remedy: "Comment `/apply` again once that is put right.",
  })),
  deferred: remediedByApply(BLOCKED, ({ ahead, changing }: Ahead & { changing: string[] }) => ({
    summary: `It waits for ${some(ahead)}, ${changing.length > 0 ? `where ${some(changing)} will change` : "whose outputs are not known yet"}.`,
    remedy: "It is planned by itself after the apply upstream, and then needs an approval and an `/apply` of its own.",
  })),
  "upstream-unapplied": wording(BLOCKED, ({ ahead }: Ahead) => ({
    summary: `It waits for outputs of ${some(ahead)}, where there are none.`,
    remedy: `Comment ${typed("plan", ...ahead.slice(0, 5))} to plan that here, and apply it. This stack is then planned by itself.`,
  })),
  /** `dependencies` are the directories of Terragrunt units. */
  "lacks-outputs": wording(BLOCKED, ({ dependencies }: { dependencies: string[] }) => ({
    summary: `It waits for outputs that ${some(dependencies)} lacks. Mock outputs are never applied.`,
    remedy: `Add them there, or comment ${typed("plan", ...dependencies.slice(0, 5))} if they only need applying. This stack is planned by itself after that apply.`,
  })),
  "no-preview": wording(BLOCKED, () => ({
    summary: "Its preview failed, as one may while outputs are missing.",
    remedy: "If the fault is its own, the real plan will show it.",
  })),
  "not-plannable": PROBLEM,
  /** Only `planlock plan` has this one, and it has printed the tool's error by then. */
  "upstream-unreadable": wording(BLOCKED, ({ upstream }: { upstream: string }) => ({
    summary: `The outputs of ${code(upstream)} cannot be read.`,
    remedy: "Fix the error above.",
  })),
  "output-promised": wording(BLOCKED, ({ missing }: { missing: string[] }) => ({
    summary: `\`outputs\` promises ${some(missing)}, which the plan leaves out or sets to null.`,
    remedy: "Give the output a value, or take it out of `outputs` in planlock.yml.",
  })),
  "output-consumed": wording(BLOCKED, (data: Output & { readers: string[]; removed: boolean }) => ({
    summary: `The plan drops the output ${code(data.output)}, which is read by ${some(data.readers)}.`,
    remedy: `Stop reading it there, in this pull request or an earlier one, or ${data.removed ? `comment ${typed("abandon", data.from)} to keep its state` : "keep the output"}.`,
  })),
  /** With `passedTo` it blocks the stack that has the output, and otherwise one that reads it. */
  "output-sensitive": wording(BLOCKED, ({ from, output, passedTo }: Output & { passedTo?: string[] }) => ({
    summary: passedTo
      ? `The plan makes the output ${code(output)} sensitive, and it is passed to ${some(passedTo)}.`
      : `The output ${code(output)} of ${code(from)} is sensitive.`,
    remedy: "Planlock passes no sensitive output on. Pass the name of a secret instead, or use `secret_vars`.",
  })),
  "output-missing": wording(BLOCKED, ({ from, output, present }: Output & { present: string[] }) => ({
    summary: `${code(from)} has no output ${code(output)}, or its value is null.`,
    remedy: didYouMean(output, present) || `Add it to ${code(from)}, or correct planlock.yml.`,
  })),
  "output-too-large": wording(BLOCKED, ({ from, output }: Output) => ({
    summary: `The output ${code(output)} of ${code(from)} is too large to pass on.`,
    remedy: "Pass a smaller part of it, or a name to look it up by.",
  })),
  "targets-disagree": wording(BLOCKED, ({ from, output }: Output) => ({
    summary: `The targets of ${code(from)} differ in their output ${code(output)}.`,
    remedy: `Name one of them, as in ${code(`${from}@TARGET`)}.`,
  })),
  "not-targets": wording(BLOCKED, ({ from, output }: Output) => ({
    summary: `The output ${code(output)} of ${code(from)} is not a list of up to ${MAX_TARGETS} distinct target names.`,
    remedy: "Make it a list or set of names of up to 63 letters, digits, `.`, `_` and `-`.",
  })),
};
