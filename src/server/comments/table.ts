import { markdownTable } from "markdown-table";
import type { Counts } from "../../domain/plans/changes.ts";
import { fitting, leftOut, paragraphs, prose } from "../../domain/text/markdown.ts";
import { code, plural, printable, shorten } from "../../domain/text/text.ts";

export interface Row {
  id: string;
  /** Null when there is no plan to count. It is never shown as zero. */
  counts: Counts | null;
  status: string;
  /** Markdown, for GitHub alone. */
  links?: readonly string[];
}

const HEADER = ["Stack", "Add", "Change", "Destroy", "Status"];
const ALIGN = ["l", "r", "r", "r", "l"];

type Totals = Pick<Counts, "add" | "change" | "destroy">;

export function totals(rows: readonly Pick<Row, "counts">[]): Totals | null {
  const counted = rows.flatMap(({ counts }) => counts ?? []);
  const sum = (key: keyof Totals): number => counted.reduce((total, counts) => total + counts[key], 0);
  return counted.length === 0 ? null : { add: sum("add"), change: sum("change"), destroy: sum("destroy") };
}

export function countsPhrase({ add, change, destroy }: Totals): string {
  return `${add} to add, ${change} to change, ${destroy} to destroy`;
}

function figures(counts: Totals | null): string[] {
  return counts === null ? ["–", "–", "–"] : [counts.add, counts.change, counts.destroy].map(String);
}

function totalRow(rows: readonly Row[], label: string): string[] {
  const uncounted = rows.filter(({ counts }) => counts === null).length;
  return [label, ...figures(totals(rows)), uncounted > 0 ? `${plural(uncounted, "stack")} not counted` : ""];
}

/** For a terminal. */
export function countsTable(rows: readonly Row[]): string {
  const body = rows.map(({ id, counts, status }) => [printable(id), ...figures(counts), printable(status)]);
  return markdownTable([HEADER, ...body, totalRow(rows, "Total")], { align: ALIGN });
}

/** For GitHub. The total covers every row, shown or not. */
export function boundedTable(rows: readonly Row[], budget: number): string {
  if (rows.length === 0) return "";
  const body = rows.map(({ id, counts, status, links = [] }) =>
    [code(shorten(id, 300)), ...figures(counts), [prose(status), ...links].join(" · ")].map((cell) =>
      cell.replaceAll("|", "\\|"),
    ),
  );
  const render = (cells: string[][]): string => markdownTable(cells, { align: ALIGN, alignDelimiters: false });
  const shown = fitting(
    render([HEADER, ...body])
      .split("\n")
      .slice(2),
    budget,
  ).length;
  return paragraphs(
    render([HEADER, ...body.slice(0, shown), totalRow(rows, "**Total**")]),
    leftOut(rows.length - shown, "stack"),
  );
}
