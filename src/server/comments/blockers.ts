import type { BlockerMessage } from "../../domain/blockers/blocker.ts";
import { boundedList, prose } from "../../domain/text/markdown.ts";
import { code, shorten } from "../../domain/text/text.ts";

const MAX_NAMED = 8;

function named(stackIds: readonly string[]): string {
  if (stackIds.length === 0) return "";
  const names = stackIds.slice(0, MAX_NAMED).map((id) => `**${code(shorten(id, 300))}**`);
  return `${names.join(", ")}${stackIds.length > MAX_NAMED ? ` and ${stackIds.length - MAX_NAMED} more` : ""}: `;
}

/** A tool's errors come without a full stop, and would run on into their remedy. */
export function sentence(summary: string): string {
  return summary.replace(/(?<![.?!:…])$/, ".");
}

/** A blocker that many stacks share is said once. */
export function blockerList(blockers: readonly BlockerMessage[], budget: number): string {
  const stacksByText = new Map<string, Set<string>>();
  for (const { summary, remedy, stackId } of blockers) {
    const text = prose(`${sentence(shorten(summary, 800))} ${remedy}`.trim());
    const stackIds = stacksByText.get(text) ?? new Set();
    if (stackId !== undefined) stackIds.add(stackId);
    stacksByText.set(text, stackIds);
  }
  return boundedList(
    [...stacksByText].map(([text, stackIds]) => named([...stackIds]) + text),
    budget,
    "reason",
  );
}
