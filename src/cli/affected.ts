import type { Comparison } from "../discovery/changes/compare.ts";
import { affectedBy, affectedSince } from "../discovery/local/local-change.ts";
import { openWorkingDirectory } from "../discovery/local/working-directory.ts";
import type { Checked } from "../domain/text/problem.ts";
import { code, printable } from "../domain/text/text.ts";
import { printNotes, printProblems } from "./problems.ts";

export interface AffectedOptions {
  json?: boolean;
  base?: string;
  files?: readonly string[];
  cwd: string;
}

export async function runAffected(options: AffectedOptions): Promise<number> {
  const answer = await ask(options);
  if (!answer.ok) {
    printProblems(answer.problems);
    return 1;
  }
  const { notes } = answer.value;
  const stacks = answer.value.stacks.filter(({ rules }) => !rules.onRequest);
  const waiting = answer.value.stacks.filter(({ rules }) => rules.onRequest);
  if (options.json) {
    const listed = stacks.map(({ id, path, reason, direct, removed, settings }) => ({
      id,
      path,
      reason,
      direct,
      ...(settings.workspace !== null && { workspace: settings.workspace }),
      ...(removed && { removed }),
    }));
    process.stdout.write(`${JSON.stringify(listed, null, 2)}\n`);
  } else {
    const width = stacks.reduce((widest, { id }) => Math.max(widest, printable(id).length), 0);
    for (const { id, reason, removed } of stacks) {
      process.stdout.write(`${printable(id).padEnd(width)}  ${removed ? "removed: " : ""}${reason}\n`);
    }
    if (stacks.length + waiting.length === 0) process.stderr.write("No stack is affected.\n");
  }
  printNotes(
    waiting.map(({ id, reason, rules }) => ({
      summary: `${code(id)} is affected, as ${reason}, but its ${code(rules.onRequest ?? "")} has it planned only on request.`,
      remedy: "A pull request is blocked until someone comments `/plan`.",
    })),
  );
  printNotes(notes);
  return 0;
}

async function ask({ base, files, cwd }: AffectedOptions): Promise<Checked<Comparison>> {
  if ((base === undefined) === (files === undefined)) {
    const remedy = "Give either `--base REF` or `--files FILE...`.";
    return { ok: false, problems: [{ summary: "It is not clear what has changed.", remedy }] };
  }
  const directory = await openWorkingDirectory(cwd);
  if (!directory.ok) return directory;
  return base === undefined ? affectedBy(directory.value, files ?? []) : affectedSince(directory.value, base);
}
