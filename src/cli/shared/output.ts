import { markdownTable } from "markdown-table";
import type { Checked, Problem } from "../../domain/text/problem.ts";
import { printable } from "../../domain/text/text.ts";

/** `file:line: summary`, which editors can follow, with the remedy beneath. */
export function printProblems(problems: readonly Problem[]): void {
  print(problems, "");
}

/** For things that block nothing. */
export function printNotes(notes: readonly Problem[]): void {
  print(notes, "note: ");
}

function print(problems: readonly Problem[], label: string): void {
  for (const { file, line, summary, remedy } of problems) {
    const place = file === undefined ? "" : `${file}${line === undefined ? "" : `:${line}`}: `;
    process.stderr.write(`${printable(place + label + summary)}\n${remedy === "" ? "" : `  ${printable(remedy)}\n`}`);
  }
}

/** Prints the problems, and gives the exit code for them. */
export function refuse(problems: readonly Problem[]): number {
  printProblems(problems);
  return 1;
}

export function printTable(header: string[], rows: string[][]): void {
  process.stdout.write(`${markdownTable([header, ...rows.map((row) => row.map(printable))])}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, undefined, 2)}\n`);
}

export function printLine(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** Prints the value, or else the problems. Gives the exit code, which is 0 unless `print` returns another. */
export function show<T>(checked: Checked<T>, print: (value: T) => number | void): number {
  return checked.ok ? (print(checked.value) ?? 0) : refuse(checked.problems);
}
