import type { Assessment } from "../../domain/pulls/assess.ts";
import { bytes, paragraphs } from "../../domain/text/markdown.ts";
import { printable, shorten } from "../../domain/text/text.ts";

/** Beyond these a drawing is too dense to read. */
const MAX_NODES = 40;
const MAX_EDGES = 80;

/** Mermaid reads Markdown, HTML and its own syntax in a label, so all but the plainest characters are entities. */
function label(id: string): string {
  return printable(shorten(id, 80)).replace(/[^A-Za-z0-9/.-]/gu, (character) => `#${character.codePointAt(0)};`);
}

/** The affected stacks that have an order among them, or nothing when they do not fit. */
export function graphBlock({ edges }: Pick<Assessment, "edges">, budget: number): string {
  const ids = [...new Set(edges.flatMap(({ from, to }) => [from, to]))];
  if (edges.length === 0 || edges.length > MAX_EDGES || ids.length > MAX_NODES) return "";
  const node = (id: string): string => `n${ids.indexOf(id)}`;
  const lines = [
    ...ids.map((id) => `  ${node(id)}["${label(id)}"]`),
    ...edges.map(({ from, to, carriesOutputs }) => `  ${node(from)} ${carriesOutputs ? "-->" : "-.->"} ${node(to)}`),
  ];
  const block = paragraphs(
    ["```mermaid", "flowchart LR", ...lines, "```"].join("\n"),
    "_Applied along the arrows. Solid ones carry outputs._",
  );
  return bytes(block) <= budget ? block : "";
}
