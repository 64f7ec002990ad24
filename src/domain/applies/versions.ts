import { z } from "zod";
import type { Hold } from "../holds/repository-record.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { TaskOf } from "../runs/run.ts";
import { Code, Package, StateId } from "../stacks/stack.ts";
import type { Problem } from "../text/problem.ts";
import { code, didYouMean } from "../text/text.ts";
import { typed } from "../text/typed-command.ts";

/** What one successful apply put into a state. */
export const AppliedVersion = z.object({
  v: z.literal(1),
  state: StateId,
  stackId: z.string(),
  path: z.string(),
  code: Code,
  digest: z.string(),
  source: Package.nullable(),
  /** The apply was a destroy, from `code` that still had the stack. */
  removed: z.boolean(),
  pull: z.int(),
  /** Who commented `/apply`. Null when a late result has outlived the record of its command. */
  by: z.string().nullable(),
  at: z.number(),
  planId: z.string(),
  runId: z.string(),
});
export type AppliedVersion = z.infer<typeof AppliedVersion>;

export function versionOf(
  { stack, planId, commandId }: TaskOf<"apply">,
  record: PullRequestRecord,
  made: Pick<AppliedVersion, "pull" | "runId" | "at">,
): AppliedVersion {
  const { state, id: stackId, path, digest, removed } = stack;
  const by = record.commands.find(({ id }) => id === commandId)?.author ?? null;
  const source = stack.settings.source;
  return { v: 1, state, stackId, path, code: stack.code, digest, source, removed, by, planId, ...made };
}

/** Finds the latest version of a stack by its id. For a directory with targets, it is the target applied last. */
export function versionNamed(latest: readonly AppliedVersion[], name: string): AppliedVersion | Problem {
  const newestFirst = latest.toSorted((a, b) => Number(a.removed) - Number(b.removed) || b.at - a.at);
  const found = newestFirst.find(({ stackId }) => stackId === name) ?? newestFirst.find(({ path }) => path === name);
  const ids = latest.map(({ stackId }) => stackId);
  return (
    found ?? {
      summary: `Planlock has no record of applying ${code(name)}.`,
      remedy: didYouMean(name, ids) || "`planlock inventory` lists what it has applied.",
    }
  );
}

/**
 * The versions that a rollback could go back to, best first, from a history that is newest first. A pull request
 * counts by its last apply, since its earlier ones were steps on the way. One that applied the present inputs
 * again, as a repair of drift does, changed no version.
 */
export function earlierVersions(history: readonly AppliedVersion[]): AppliedVersion[] {
  const lasts = history.filter(({ pull }, index) => history[index - 1]?.pull !== pull);
  return lasts.filter(({ digest, pull }) => digest !== history[0]?.digest && pull !== history[0]?.pull);
}

/** The first apply of the pull request that brought in the present inputs. Its base is what came before them. */
export function firstOfPresent(history: readonly AppliedVersion[]): AppliedVersion | undefined {
  const earlier = new Set(earlierVersions(history));
  const end = history.findIndex((version) => earlier.has(version));
  return history[(end === -1 ? history.length : end) - 1];
}

/** A held state is not at the default branch's version, and no other pull request could apply to it. */
export function heldInstead({ pull, stackId, status, apply }: Hold): Problem {
  const unlock = `a maintainer comments ${typed("unlock", stackId)} on #${pull}`;
  if (status === "diverged")
    return {
      summary: `#${pull} merged with ${code(stackId)} not fully applied, and still holds it.`,
      remedy: `First ${unlock}. Then run this again, with \`--to\` to choose the version.`,
    };
  if (status === "orphaned")
    return {
      summary: `#${pull} applied ${code(stackId)} and was closed, so the default branch never took that version.`,
      remedy: `To go back to the default branch's, ${unlock}. Then comment ${typed("plan", stackId)} on any pull request, and apply it.`,
    };
  if (apply === null)
    return {
      summary: `#${pull} is open and holds ${code(stackId)}, which it has yet to apply.`,
      remedy: `Close #${pull}, or ${unlock}. Then run this again.`,
    };
  return {
    summary: `#${pull} has applied ${code(stackId)}, is still open and holds it.`,
    remedy: `Revert the change on that pull request's branch and push. The stack stays affected: approve its new plan, and comment ${typed("apply", stackId)} there.`,
  };
}
