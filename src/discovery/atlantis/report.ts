import type { Problem } from "../../domain/text/problem.ts";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";

/** The way to a value in atlantis.yaml. */
export type YamlPath = readonly PropertyKey[];

const PARALLEL = "Stacks that do not depend on each other always run side by side, up to the workers' `--concurrency`.";
const LOCKS = "A plan takes no lock. An apply holds its state until the pull request merges.";
const POLICIES = "List the Rego files under `policies` in planlock.yml.";
const BLOCKS = "Write `import`, `removed` and `moved` blocks, which are planned and approved like any change.";
const COMMENTS = "Planlock keeps one summary comment, and answers each command once.";

const ALTERNATIVES = new Map([
  ["automerge", "Turn on GitHub's auto-merge, which waits for `planlock/apply`."],
  ["delete_source_branch_on_merge", "Have GitHub delete head branches, in the repository's settings."],
  ["parallel_plan", PARALLEL],
  ["parallel_apply", PARALLEL],
  ["abort_on_execution_order_fail", "A failed apply always stops the stacks that go after it."],
  ["allowed_regexp_prefixes", "`/plan` and `/apply` take globs."],
  ["repo_locks", LOCKS],
  ["repo_locking", LOCKS],
  ["silence_pr_comments", COMMENTS],
  ["emoji_reaction", COMMENTS],
  ["policies", POLICIES],
  ["policy_check", POLICIES],
  ["custom_policy_check", POLICIES],
  [
    "plan_requirements",
    "A pull request is planned before review, unless it is from a fork. Give plans read-only credentials.",
  ],
  ["import_requirements", BLOCKS],
  ["import", BLOCKS],
  ["state_rm", BLOCKS],
]);

/** Set to `false`, these ask for nothing. */
const OFF_BY_DEFAULT = ["automerge", "delete_source_branch_on_merge", "policy_check", "custom_policy_check"];

export function shown(text: string): string {
  return code(shorten(text, 200));
}

/** All that was not carried over. What many places have in common is said once, with each of their lines. */
export class Report {
  readonly #file: string;
  readonly #lineOf: (place: YamlPath) => number | undefined;
  readonly #notes = new Map<string, { summary: string; remedy: string; lines: Set<number> }>();

  constructor(file: string, lineOf: (place: YamlPath) => number | undefined) {
    this.#file = file;
    this.#lineOf = lineOf;
  }

  add(place: YamlPath, summary: string, remedy: string): void {
    const note = this.#notes.get(summary + remedy) ?? { summary, remedy, lines: new Set<number>() };
    const line = this.#lineOf(place);
    if (line !== undefined) note.lines.add(line);
    this.#notes.set(summary + remedy, note);
  }

  /** Reports each key of a mapping that is not among those `read`. */
  unreadKeys(place: YamlPath, mapping: object | null | undefined, read: readonly string[]): void {
    for (const [key, value] of Object.entries(mapping ?? {})) {
      const asksNothing =
        ALTERNATIVES.has(key) && (value === null || (value === false && OFF_BY_DEFAULT.includes(key)));
      if (read.includes(key) || asksNothing) continue;
      const remedy =
        ALTERNATIVES.get(key) ?? `It is not a key that the import knows here. ${didYouMean(key, read)}`.trim();
      this.add([...place, key], `${shown(key)} is not carried over.`, remedy);
    }
  }

  notes(): Problem[] {
    const notes = [...this.#notes.values()].map(({ summary, remedy, lines }) => {
      const [line, ...others] = [...lines].toSorted((a, b) => a - b);
      const also = others.length === 0 ? "" : ` Also on line${others.length === 1 ? "" : "s"} ${others.join(", ")}.`;
      return { summary: summary + also, remedy, file: this.#file, line };
    });
    return notes.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  }
}
