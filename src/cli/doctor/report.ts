import { styleText } from "node:util";
import { printable } from "../../core/text.ts";
import { STATUSES, type Finding } from "./finding.ts";

const TITLES = {
  settings: "Settings",
  server: "Server",
  app: "GitHub App",
  repositories: "Repositories",
  redis: "Redis",
  storage: "Storage",
  workers: "Workers and pools",
  binaries: "Binaries",
  sandbox: "Sandbox",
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

function lines(finding: Finding): string[] {
  const [label, colour] = LABELS[finding.status];
  const shown = process.stdout.isTTY && process.stdout.hasColors() ? styleText(colour, label) : label;
  const first = `  ${shown}${" ".repeat(WIDTH - label.length)} ${printable(finding.summary)}`;
  return finding.status === "passed" ? [first] : [first, `  ${" ".repeat(WIDTH)} → ${printable(finding.remedy)}`];
}

export function reportText(report: Report): string {
  const all = report.flatMap(([, findings]) => findings);
  const tally = STATUSES.flatMap((wanted) => {
    const count = all.filter(({ status }) => status === wanted).length;
    return count === 0 ? [] : `${count} ${LABELS[wanted][2]}`;
  });
  const sections = report.flatMap(([area, findings]) => [TITLES[area], ...findings.flatMap(lines)]);
  return `${[...sections, "", `${tally.join(", ")}.`].join("\n")}\n`;
}

export function reportJson(report: Report): string {
  const findings = report.flatMap(([area, each]) => each.map((finding) => ({ area, ...finding })));
  return `${JSON.stringify(findings, undefined, 2)}\n`;
}
