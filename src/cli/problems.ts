import type { Problem } from "../domain/text/problem.ts";
import { printable } from "../domain/text/text.ts";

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
