import { distance } from "fastest-levenshtein";

/**
 * Messages are plain text in which backticks mark names and commands. Views escape everything else, so a
 * message may quote anything a user wrote.
 */

const INVISIBLE = /[\p{Cc}\u061C\u200B\u200E\u200F\u2028-\u202E\u2066-\u2069\uFEFF]/gu;

/** Spells out the characters that would break a line, drive a terminal or reorder text. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A CommonMark code span that no content can close early. */
export function code(text: string): string {
  const content = printable(text);
  const longestRun = (content.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  const fence = "`".repeat(longestRun + 1);
  const padding = /^[` ]|[` ]$|^$/.test(content) ? " " : "";
  return `${fence}${padding}${content}${padding}${fence}`;
}

/** A message taken apart: plain text at the even places, and what `code` marked at the odd ones. */
export function spansOf(message: string): string[] {
  const spans: string[] = [];
  let position = 0;
  for (const span of message.matchAll(/(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/gs)) {
    spans.push(message.slice(position, span.index), (span[2] ?? "").replace(/^ (.*) $/s, "$1"));
    position = span.index + span[0].length;
  }
  return [...spans, message.slice(position)];
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** "Did you mean `x`?" when a candidate is close enough to be a slip, and otherwise nothing. */
export function didYouMean(typed: string, candidates: readonly string[]): string {
  const word = typed.toLowerCase().slice(0, 200);
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const lower = candidate.toLowerCase();
    const edits = lower.endsWith(`/${word}`) ? 1 : distance(word, lower);
    if (best === undefined || edits < best.edits) best = { candidate, edits };
  }
  return best !== undefined && best.edits <= Math.max(2, word.length / 3)
    ? `Did you mean ${code(best.candidate)}?`
    : "";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The first five names in backticks, and a count of the rest. */
export function some(names: readonly string[]): string {
  const shown = names.slice(0, 5).map((name) => code(shorten(name, 120)));
  return names.length > 5 ? `${shown.join(", ")} and ${names.length - 5} more` : shown.join(", ");
}

/** Such as "2026-12-28 08:00:00 Europe/London". Swedish happens to write dates that way. */
export function moment(time: number, timeZone = "UTC"): string {
  return `${new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium", timeZone }).format(time)} ${timeZone}`;
}
