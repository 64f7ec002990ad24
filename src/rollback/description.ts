import type { AppliedVersion } from "../domain/applies/versions.ts";
import { boundedList, paragraphs, prose } from "../domain/text/markdown.ts";
import { packageName } from "../domain/text/package-name.ts";
import type { Problem } from "../domain/text/problem.ts";
import { code, shorten } from "../domain/text/text.ts";
import type { Rollback } from "../protocol/operator-api/rollback.ts";

const SECTION_BYTES = 10_000;

/** What a rollback's branch changes. It names files and settings, and no values. */
export interface Restoration {
  tree: string;
  files: { path: string; deleted: boolean }[];
  settings: string[];
  /** The other stacks that it touches. A `sibling` is another target of the same directory. */
  others: { id: string; reason: string; direct: boolean; removed: boolean; sibling: boolean }[];
  /** The commits that it takes back in whole or part, besides the present version's own. Newest first. */
  undone: { sha: string; subject: string }[];
  notes: Problem[];
}

export type Versions = Pick<Rollback, "name" | "current" | "previous" | "pull" | "code">;

function described({ code: { head, base }, source, pull, planId, removed }: AppliedVersion): string {
  const what = source === null ? `commit ${code((head ?? base).slice(0, 7))}` : code(packageName(source));
  return `${removed ? "its removal" : what}, applied by #${pull} with plan ${code(planId)}`;
}

export function rollbackTitle({ name, previous, pull }: Versions): string {
  return `Roll back ${name} to ${previous === null ? "before " : ""}#${pull}`;
}

/** Each a heading and its lines, as plain messages, for both the terminal and the pull request. */
export function rollbackSections(versions: Versions, restoration: Restoration): [string, string[]][] {
  const { name, current, previous, pull } = versions;
  const { files, settings, others, undone, notes } = restoration;
  const before = `commit ${code(versions.code.base.slice(0, 7))}, the base that #${pull} was applied onto`;
  const touched = (all: Restoration["others"]): string[] =>
    all.map(({ id, reason, removed, direct }) => {
      const effect = removed ? " (it would be destroyed)" : direct ? "" : " (only if what it reads changes)";
      return `${code(id)}: ${reason}${effect}`;
    });
  const sections: [string, string[]][] = [
    [`This rolls back ${code(name)}:`, [`from ${described(current)}`, `to ${previous ? described(previous) : before}`]],
    ["Files:", files.map(({ path, deleted }) => `${code(path)}${deleted ? " is deleted" : ""}`)],
    ["Settings:", settings.map(code)],
    [
      `Besides #${current.pull}, it also undoes what these commits changed in them:`,
      undone.map(({ sha, subject }) => `${code(sha.slice(0, 7))} ${code(shorten(subject, 100))}`),
    ],
    [
      "It also changes its sibling targets, which share those inputs:",
      touched(others.filter(({ sibling }) => sibling)),
    ],
    ["Other stacks that it touches:", touched(others.filter(({ sibling }) => !sibling))],
    ["Notes:", notes.map(({ summary, remedy }) => `${summary} ${remedy}`.trim())],
  ];
  const shown = sections.filter(([, lines]) => lines.length > 0);
  return others.length > 0 ? shown : [...shown, ["It touches no other stack.", []]];
}

export function rollbackBody(versions: Versions, restoration: Restoration): string {
  return paragraphs(
    ...rollbackSections(versions, restoration).flatMap(([heading, lines]) => [
      prose(heading),
      boundedList(lines.map(prose), SECTION_BYTES, "line"),
    ]),
    "It was prepared by `planlock rollback`, and is planned, approved and applied like any other change.",
  );
}
