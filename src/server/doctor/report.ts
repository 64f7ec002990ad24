import { styleText } from "node:util";
import { printable } from "../../domain/text/text.ts";
import { STATUSES, type Finding } from "./finding.ts";

const TITLES = {
  settings: "Settings",
  server: "Server",
  app: "GitHub App",
  repositories: "Repositories",
  database: "Database",
  redis: "Redis",
  storage: "Storage",
  workers: "Workers and pools",
  binaries: "Binaries",
  sandbox: "Sandbox",
  identities: "Identities",
};

export type Area = keyof typeof TITLES;
export type Report = [area: Area, findings: Finding[]][];

const LABELS = {
  passed: ["ok", "green", "passed"],
  warning: ["warning", "yellow", "with a warning"],
  failed: ["FAILED", "red", "failed"],
  unchecked: ["not checked", "cyan", "not checked"],
} as const;
const WIDTH = 12;

/** For the lines beneath a labelled one. */
export const INDENT = " ".repeat(WIDTH + 3);

export function labelled(status: Finding["status"], label: string, text: string): string {
  const shown = process.stdout.isTTY && process.stdout.hasColors() ? styleText(LABELS[status][1], label) : label;
  return `  ${shown}${" ".repeat(WIDTH - label.length)} ${printable(text)}`;
}

function lines(finding: Finding): string[] {
  const first = labelled(finding.status, LABELS[finding.status][0], finding.summary);
  if (finding.status !== "passed") return [first, `${INDENT}→ ${printable(finding.remedy)}`];
  // Not indented, as a shell would not find the end of a here-document.
  return finding.paste === undefined ? [first] : [first, "", ...finding.paste.split("\n").map(printable), ""];
}

/** The lines, and beneath them how many findings have each status. */
export function withTally(
  shown: readonly string[],
  findings: readonly Pick<Finding, "status">[],
  words: (status: Finding["status"]) => string,
): string {
  const tally = STATUSES.flatMap((wanted) => {
    const count = findings.filter(({ status }) => status === wanted).length;
    return count === 0 ? [] : `${count} ${words(wanted)}`;
  });
  return `${[...shown, "", `${tally.join(", ")}.`].join("\n")}\n`;
}

export function reportText(report: Report): string {
  const sections = report.flatMap(([area, findings]) => [TITLES[area], ...findings.flatMap(lines)]);
  const all = report.flatMap(([, findings]) => findings);
  return withTally(sections, all, (status) => LABELS[status][2]);
}
