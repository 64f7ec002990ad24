import type { Change, ChangeList, Counts } from "../../domain/plans/changes.ts";
import { bytes, fitting, leftOut, paragraphs } from "../../domain/text/markdown.ts";
import { plural, printable } from "../../domain/text/text.ts";

/** The first character colours the line in a `diff` block. */
const SIGNS: Record<Change["action"], string> = {
  unknown: "!",
  destroy: "-",
  replace: "-",
  forget: "-",
  invoke: "!",
  update: "!",
  create: "+",
  import: "+",
  move: "#",
  output: "#",
};

export function changeLine({ action, address, attributes, forcedBy, remarks }: Change): string {
  const notes = [
    ...(forcedBy.length > 0 ? [`forced by ${forcedBy.join(", ")}`] : []),
    ...(attributes.length > 0 ? [`changes ${attributes.join(", ")}`] : []),
    ...remarks,
  ];
  return printable(
    `${SIGNS[action]} ${action.padEnd(7)} ${address}${notes.length > 0 ? `  (${notes.join("; ")})` : ""}`,
  );
}

/** What the three columns do not show. */
export function otherCounts({ forget, imports, moves, invocations, outputs }: Counts): string[] {
  return [
    ...(forget > 0 ? [`${forget} to forget`] : []),
    ...(imports > 0 ? [`${imports} to import`] : []),
    ...(moves > 0 ? [`${moves} to move`] : []),
    ...(invocations > 0 ? [`${plural(invocations, "action")} to invoke`] : []),
    ...(outputs > 0 ? [`${plural(outputs, "output")} to change`] : []),
  ];
}

/** Each line starts with a sign and holds no line break, so none can close the fence. */
export function changeBlock({ listed, omitted }: ChangeList, budget: number): string {
  const [open, close] = ["```diff", "```"];
  const lines = fitting(listed.map(changeLine), budget - bytes(open + close));
  const block = lines.length > 0 ? [open, ...lines, close].join("\n") : "";
  return paragraphs(block, leftOut(omitted + listed.length - lines.length, "change"));
}
