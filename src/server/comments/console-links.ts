import type { StackReport } from "../../domain/pulls/assess.ts";
import { planPath, pullPath, slugOf, stackLogPath, type Named } from "./addresses.ts";
import { shownPlan } from "./status.ts";

/** Where a pull request's comment leads. Each function here gives nothing while the console is off. */
export interface ConsoleLinks {
  origin: string;
  repository: Named;
  pull: number;
}

export function pullLink(links: ConsoleLinks | undefined): string {
  return links === undefined ? "" : ` [Open in the console](${links.origin}${pullPath(links.repository, links.pull)}).`;
}

export function stackLinks(links: ConsoleLinks | undefined, stackId: string): string[] {
  return links === undefined
    ? []
    : [`[details](${links.origin}${pullPath(links.repository, links.pull)}#s${slugOf(stackId)})`];
}

export function rowLinks(links: ConsoleLinks | undefined, report: StackReport): string[] {
  if (links === undefined) return [];
  const { origin, repository, pull } = links;
  const plan = shownPlan(report);
  const hasLog = ["planning", "applying", "applied", "halted"].includes(report.status.kind);
  const own = [
    ...(plan === null ? [] : [`[diff](${origin}${planPath(repository, plan.id)})`]),
    ...(hasLog ? [`[log](${origin}${stackLogPath(repository, pull, report.stack.id)})`] : []),
  ];
  return own.length > 0 ? own : stackLinks(links, report.stack.id);
}
