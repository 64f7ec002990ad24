import { html } from "hono/html";
import type { RunSummary } from "../../../domain/runs/run-history.ts";
import { runPath, type Named } from "../../comments/addresses.ts";
import type { Tone } from "../../comments/overview.ts";
import { badge, duration, link, name, table, time, type Html } from "../markup.ts";

const OUTCOMES = new Map<string | null, [Tone, string]>([
  ["discovered", ["good", "Stacks found"]],
  ["planned", ["good", "Planned"]],
  ["read", ["good", "Outputs read"]],
  ["probed", ["quiet", "Probed"]],
  ["applied", ["good", "Applied"]],
  ["lacks-outputs", ["waiting", "Lacks outputs"]],
  ["retry", ["waiting", "To be tried again"]],
  ["failed", ["bad", "Failed"]],
  ["plan-unusable", ["bad", "Plan unusable"]],
  ["apply-failed", ["bad", "Apply failed"]],
  ["apply-unknown", ["bad", "Outcome unknown"]],
  [null, ["waiting", "Ended without a result"]],
]);

export function outcomeBadge({ ending }: RunSummary): Html {
  if (ending === null) return badge("busy", "Running");
  return badge(...(OUTCOMES.get(ending.outcome) ?? ["quiet", String(ending.outcome)]));
}

export function runTable(repository: Named, runs: readonly RunSummary[], linked: boolean): Html {
  const rows = runs.map((run) => [
    linked ? link(runPath(repository, run.id), html`<span class="mono">${run.id}</span>`) : name(run.id),
    run.kind,
    run.stackId === null ? "" : name(run.stackId),
    outcomeBadge(run),
    time(run.startedAt),
    run.ending === null ? "" : duration(run.ending.at - run.startedAt),
  ]);
  return table("Runs", ["Run", "Kind", "Stack", "Outcome", "Started", "Took"], rows);
}
