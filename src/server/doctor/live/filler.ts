import { BODY_BUDGET } from "../../comments/summary.ts";

const LINE = '~ é → <b> | "x" \\ 😀\n';

/** Markdown as large as Planlock's own gets, with the characters that a round trip is likeliest to change. */
export function filler(lead: string): string {
  const [start, end] = [`<!-- doctor -->\n${lead}\n<details>\n\n\`\`\`diff\n`, "```\n</details>"];
  return start + LINE.repeat((BODY_BUDGET - Buffer.byteLength(start + end)) / Buffer.byteLength(LINE)) + end;
}
