import { Option, type Command } from "commander";
import type { Comparison } from "../discovery/changes/compare.ts";
import { code, printable } from "../domain/text/text.ts";
import { exitWith } from "./shared/command.ts";
import { printJson, printNotes, refuse, show } from "./shared/output.ts";

export interface AffectedOptions {
  json?: boolean;
  base?: string;
  files?: readonly string[];
  cwd: string;
}

export function register(program: Command): void {
  program
    .command("affected")
    .description("list the stacks that a change affects, and why")
    .option("--json", "print JSON", false)
    .addOption(new Option("--base <ref>", "compare with this branch or commit").conflicts("files"))
    .option("--files <file...>", "take these files as changed")
    .action(exitWith((options: Omit<AffectedOptions, "cwd">) => runAffected({ ...options, cwd: process.cwd() })));
}

export async function runAffected({ json, base, files, cwd }: AffectedOptions): Promise<number> {
  if ((base === undefined) === (files === undefined))
    return refuse([
      { summary: "It is not clear what has changed.", remedy: "Give either `--base REF` or `--files FILE...`." },
    ]);
  const { openWorkingDirectory } = await import("../discovery/local/working-directory.ts");
  const { affectedBy, affectedSince } = await import("../discovery/local/local-change.ts");
  const directory = await openWorkingDirectory(cwd);
  if (!directory.ok) return refuse(directory.problems);
  const answer = await (base === undefined
    ? affectedBy(directory.value, files ?? [])
    : affectedSince(directory.value, base));
  return show(answer, (value) => printAffected(value, json));
}

function printAffected(answer: Comparison, json = false): void {
  const stacks = answer.stacks.filter(({ rules }) => !rules.onRequest);
  const waiting = answer.stacks.filter(({ rules }) => rules.onRequest);
  if (json) {
    const listed = stacks.map(({ id, path, reason, direct, removed, settings }) => ({
      id,
      path,
      reason,
      direct,
      ...(settings.workspace !== null && { workspace: settings.workspace }),
      ...(removed && { removed }),
    }));
    printJson(listed);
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
  printNotes(answer.notes);
}
