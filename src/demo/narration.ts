import { styleText } from "node:util";
import { markdownTable } from "markdown-table";
import type { Pull } from "./github/driving/pull.ts";

export const INTRODUCTION =
  "Planlock, with its real server and worker, Redis, git and OpenTofu. Only GitHub is a local stand-in.";

function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

function styled(style: "bold" | "dim" | "green" | "red", text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

export function heading(text: string): void {
  print(`\n${styled("bold", text)}`);
}

export function say(text: string): void {
  print(`   ${text}`);
}

function alignTable(table: string): string {
  const [header = [], , ...rows] = table
    .trim()
    .split("\n")
    .map((line) =>
      line
        .split("|")
        .slice(1, -1)
        .map((cell) => cell.trim()),
    );
  return `${markdownTable([header, ...rows])}\n`;
}

/** A comment as the App posted it, less the markup that a terminal would only show as noise. */
export function showComment(body: string): void {
  const text = body
    .replace(/^<!--.*-->$|<\/?(details|summary|code)>|^```\w*\n|\*\*|^### /gm, "")
    .replace(/(^\|.*\|$\n?)+/gm, alignTable)
    .replace(/\n{3,}/g, "\n\n");
  print(
    text
      .trim()
      .split("\n")
      .map((line) => `   ${styled("dim", "│")} ${line}`.trimEnd())
      .join("\n"),
  );
}

export function showChecks(pull: Pull): void {
  for (const { name, conclusion, title } of Object.values(pull.checks()).toSorted((first, second) =>
    second.name.localeCompare(first.name),
  )) {
    say(
      `${conclusion === "success" ? styled("green", "✓") : styled("red", "✗")} ${name.padEnd(14)} ${conclusion ?? "in progress"}: ${title ?? ""}`,
    );
  }
}
