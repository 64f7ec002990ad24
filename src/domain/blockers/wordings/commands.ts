import { globFault } from "../../glob/glob.ts";
import { code, didYouMean, plural, shorten, some } from "../../text/text.ts";
import { typed } from "../../text/typed-command.ts";
import { BLOCKED, PROBLEM, wording, type Wording, type Words } from "../wording.ts";

/** These only answer a comment. No stack ever has them, so they need no label. */
function refusal<Data extends object>(words: (data: Data) => Words): Wording<Data> {
  return wording(BLOCKED, words);
}

const SAY_IT_AGAIN = "Give the command again if it is still meant.";
const ASK_A_MAINTAINER = "Ask someone else with the maintain or admin role.";
const ONLY_REMOVED = "Only a stack that this pull request removes, and has not destroyed, can be abandoned.";

function lacks(login: string, access: string): Words {
  return { summary: `${code(login)} lacks ${access}.`, remedy: `Ask someone with ${access} to give the command.` };
}

export function stackNames(ids: readonly string[]): string {
  return ids.length > 5 ? plural(ids.length, "stack") : ids.map(code).join(", ");
}

export function notPlannedAgain(ids: readonly string[]): string {
  return `${stackNames(ids)} will not be planned again while applied or being applied.`;
}

const NAME_KINDS = {
  stack: "stack",
  affected: "stack that this pull request affects",
  held: "stack that is held",
  project: "project",
  directory: "directory of a stack",
};
/** What a name in a command had to be. */
export type NameKind = keyof typeof NAME_KINDS;

type UnknownStack =
  | { why: "no-match"; name: string; among: NameKind; choices: readonly string[] }
  | { why: "no-workspace"; dir: string; workspace: string; choices: readonly string[] }
  | { why: "too-costly" };

function suggest(name: string, among: NameKind, choices: readonly string[]): string {
  if (among === "project" && choices.length === 0)
    return "Give the stack a `project` in planlock.yml, or name it with `-d` and `-w`.";
  const first = `${choices.slice(0, 10).map(code).join(", ")}${choices.length > 10 ? " and others" : ""}`;
  const listed = choices.length === 0 ? "There is none." : `Choose from ${first}.`;
  return globFault(name) ?? (didYouMean(name, choices) || listed);
}

function unknownStack(data: UnknownStack): Words {
  switch (data.why) {
    case "no-match":
      return {
        summary: `${code(shorten(data.name, 200))} names no ${NAME_KINDS[data.among]}.`,
        remedy: suggest(data.name, data.among, data.choices),
      };
    case "no-workspace":
      return {
        summary: `${code(shorten(data.dir, 200))} has no stack in the workspace ${code(shorten(data.workspace, 100))}.`,
        remedy: `Give \`-w\` one of ${some(data.choices)}.`,
      };
    case "too-costly":
      return {
        summary: "These patterns take too long to match against this many stacks.",
        remedy: "Use fewer or simpler patterns, or name the stacks.",
      };
  }
}

export const COMMANDS = {
  // What the comment says
  "invalid-command": PROBLEM,
  "unknown-stack": refusal(unknownStack),
  "ambiguous-stack": refusal(({ command, ids }: { command: string; ids: string[] }) => ({
    summary: `That could mean any of ${some(ids)}.`,
    remedy: `Name one, as in ${typed(command, ids[0] ?? "STACK")}.`,
  })),
  "other-plan": refusal(({ command, planId }: { command: "apply" | "allow-destroy"; planId: string }) => ({
    summary: `${code(shorten(planId, 40))} is not ${command === "apply" ? "the one current plan of the stacks named" : "its current plan"}.`,
    remedy:
      command === "apply"
        ? "Copy the id from the summary comment."
        : "Read the current plan, and copy the command from the summary comment.",
  })),

  // Who wrote it
  "no-write-access": refusal(({ login }: { login: string }) => lacks(login, "write access")),
  "not-maintainer": refusal(({ login, override }: { login: string; override?: true }) => ({
    ...lacks(login, "the maintain or admin role"),
    ...(override && { remedy: ASK_A_MAINTAINER }),
  })),
  "not-admin": refusal(({ login }: { login: string }) => lacks(login, "the admin role")),
  "not-an-applier": refusal(({ login, appliers }: { login: string; appliers: string[] }) => ({
    summary: `${code(login)} is not among the \`appliers\`, or has no access to the repository.`,
    remedy: `Ask ${appliers.map(code).join(" or ")} to give the command.`,
  })),
  "own-override": refusal(() => ({
    summary: "The author of a pull request cannot lift what blocks it.",
    remedy: ASK_A_MAINTAINER,
  })),

  // When it was written
  "plan-is-newer": refusal(() => ({
    summary: "The current plan was published after this command was written.",
    remedy: "Read the plan in the summary comment, then give the command again.",
  })),
  "push-is-newer": refusal(({ head }: { head: string }) => ({
    summary: `The commit ${code(head.slice(0, 7))} may have been pushed after this command was written.`,
    remedy: "Read the change as it is now, then comment `/plan` again.",
  })),
  "apply-is-newer": refusal(() => ({
    summary: "The apply that could not save its state was asked for after this command was written.",
    remedy: SAY_IT_AGAIN,
  })),
  "hold-is-newer": refusal(({ holder }: { holder: number }) => ({
    summary: `#${holder} was given an \`/apply\` after this command was written.`,
    remedy: SAY_IT_AGAIN,
  })),

  // What it asks for
  "nothing-to-plan": refusal(({ applied }: { applied: string[] }) => ({
    summary: notPlannedAgain(applied),
    remedy: "Push a change, or use a new pull request.",
  })),
  "nothing-to-apply": refusal(({ affected }: { affected: number }) => ({
    summary: affected === 0 ? "This pull request affects no stack." : "Every stack named is applied or has no changes.",
    remedy: "There is nothing to apply.",
  })),
  "no-plan": refusal(() => ({
    summary: "There is no plan for the current code yet.",
    remedy: "Wait for the plan, have it approved, then comment `/apply` again.",
  })),
  "unknown-targets": refusal(() => ({
    summary: "Its targets are not known yet.",
    remedy: "Comment `/apply` again when the summary comment lists them.",
  })),
  "too-many-stacks": refusal(({ limit }: { limit: number }) => ({
    summary: `One pull request may change ${limit} stacks.`,
    remedy: "Split it.",
  })),
  "already-applying": refusal(({ command }: { command: "apply" | "abandon" }) =>
    command === "abandon"
      ? { summary: "Its destroy has been accepted already.", remedy: ONLY_REMOVED }
      : {
          summary: "An earlier `/apply` is still under way for it.",
          remedy: "The summary comment says what that is waiting for, such as `/promote`.",
        },
  ),
  "not-removed": refusal(() => ({ summary: "This pull request does not remove it.", remedy: ONLY_REMOVED })),
  preview: refusal(() => ({
    summary: "That plan is a preview, which is never applied.",
    remedy: "Wait for the real plan.",
  })),
  "within-limit": refusal(() => ({ summary: "That plan is within `max_destroy`.", remedy: "It needs no override." })),
  "nothing-to-accept": refusal(() => ({
    summary: "Planlock has seen nothing unexpected in its state.",
    remedy: "The summary comment asks for this command where it is needed.",
  })),
  "apply-running": refusal(({ holder }: { holder: number }) => ({
    summary: `#${holder} is applying to this state now.`,
    remedy: `Wait for it to end, or comment \`/cancel\` on #${holder}.`,
  })),
  "nothing-to-promote": refusal(({ applying }: { applying: boolean }) => ({
    summary: "No wave is waiting for a person.",
    remedy: applying ? "Comment it again when the summary comment asks for it." : "`/apply` comes first.",
  })),
  "nothing-to-probe": refusal(() => ({
    summary: "No stack named has probes and is applied.",
    remedy: "Probes run by themselves after an apply.",
  })),
  "not-frozen": refusal(() => ({ summary: "No freeze stops this pull request.", remedy: "Comment `/apply`." })),
};
