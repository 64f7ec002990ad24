import type { Problem } from "../../domain/text/problem.ts";
import { messageOf } from "../../domain/text/text.ts";
import { statusOf } from "../github/client/failures.ts";

export const STATUSES = ["passed", "warning", "failed", "unchecked"] as const;

/** Whatever has not passed says what to do. `paste` is lines for the operator to copy. */
export type Finding =
  | { status: "passed"; summary: string; paste?: string }
  | { status: "warning" | "failed" | "unchecked"; summary: string; remedy: string };

export function passed(summary: string): Finding {
  return { status: "passed", summary };
}

export function warning(summary: string, remedy: string): Finding {
  return { status: "warning", summary, remedy };
}

export function failed(summary: string, remedy: string): Finding {
  return { status: "failed", summary, remedy };
}

export function unchecked(summary: string, remedy: string): Finding {
  return { status: "unchecked", summary, remedy };
}

export function failures(problems: readonly Problem[]): Finding[] {
  return problems.map(({ file, line, summary, remedy }) =>
    failed(file === undefined ? summary : `${file}${line === undefined ? "" : `:${line}`}: ${summary}`, remedy),
  );
}

/** An error as the end of a sentence. */
export function reasonOf(error: unknown): string {
  const [first] = error instanceof AggregateError ? error.errors : [error];
  return `${messageOf(first).replace(/ - https:\S+$|\.$/, "")}.`;
}

export function refused(what: string, reason: string, remedy: string): Finding {
  return unchecked(`The App lacks the permission to read ${what}. GitHub says: ${reason}`, remedy);
}

/** For a request that GitHub refused or did not answer. `what` is the subject of a sentence. */
export function unreadable(what: string, error: unknown, ifRefused: string): Finding {
  const status = statusOf(error);
  if (status === 403 || status === 404) return refused(what, reasonOf(error), ifRefused);
  return unchecked(`GitHub did not show ${what}: ${reasonOf(error)}`, "Run this again once GitHub answers.");
}
