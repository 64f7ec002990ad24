import { html } from "hono/html";
import { plural } from "../../../domain/text/text.ts";
import {
  SENSITIVE,
  UNKNOWN,
  type AttributeDiff,
  type DiffAction,
  type DiffEntry,
  type DiffHead,
  type DiffLine,
} from "../../../protocol/artifacts/diff.ts";
import type { Tone } from "../../comments/overview.ts";
import { callout, prose, type Cell, type Html } from "../markup.ts";

export const ACTION_TONES: Record<DiffAction, Tone> = {
  unknown: "bad",
  destroy: "bad",
  replace: "bad",
  forget: "bad",
  invoke: "waiting",
  update: "waiting",
  create: "good",
  import: "ready",
  move: "ready",
  output: "quiet",
  read: "quiet",
};

const MARKS = { add: ["good", "+"], remove: ["bad", "−"], update: ["waiting", "~"], none: ["quiet", ""] } as const;
const LINE_CLASSES = { "+": "added", "-": "removed", " ": "same", "…": "folded" } as const;

function value(text: string, side: "removed" | "added" | "same"): Html {
  return html`<span class="${side} ${text === SENSITIVE || text === UNKNOWN ? "masked" : ""}">${text}</span>`;
}

function line([mark, text]: DiffLine): Html {
  return html`<span class="line ${LINE_CLASSES[mark]}">${`${mark} ${text}`}</span>`;
}

function valuesOf({ change, before, after, lines }: AttributeDiff): Cell[] {
  if (lines !== undefined) return lines.map(line);
  return [
    before === undefined ? "" : value(before, "removed"),
    before === undefined || after === undefined ? "" : html`<span class="becomes">→</span>`,
    after === undefined ? "" : value(after, change === "none" ? "same" : "added"),
  ];
}

function attribute(each: AttributeDiff): Html {
  const [tone, mark] = MARKS[each.change];
  const notes = [each.note, each.cut && "too long: only its start is shown"].filter(Boolean).join("; ");
  return html`<div class="attribute">
    <dt><span class="mark toned ${tone}">${mark}</span>${each.path}</dt>
    <dd>
      ${valuesOf(each)} ${each.forcesReplacement && html`<span class="badge bad">forces replacement</span>`}
      ${notes && html`<span class="note">${notes}</span>`}
    </dd>
  </div>`;
}

export function diffEntry({ action, address, remarks, attributes, unchanged, cut }: DiffEntry): Html {
  const notes = [
    unchanged > 0 && `${plural(unchanged, "unchanged attribute")} not shown.`,
    cut === "entry" && "It has more changed attributes than can be shown.",
    cut === "plan" && "Its attributes are not shown.",
  ].filter(Boolean);
  return html`<details class="entry ${ACTION_TONES[action]}" open>
    <summary>
      <span class="badge">${action}</span> <span class="address">${address}</span>
      ${remarks.length > 0 ? html`<span class="note">${prose(remarks.join("; "))}</span>` : ""}
    </summary>
    ${attributes.length > 0 ? html`<dl>${attributes.map(attribute)}</dl>` : ""}
    ${notes.length > 0 ? html`<p class="note">${notes.join(" ")}</p>` : ""}
  </details>`;
}

/** A reviewer must never take a part for the whole. */
export function gapsIn({ unlisted, bare, partial, withheld }: DiffHead): Cell {
  const gaps = [
    withheld && "The plan has too many sensitive values to look for everywhere, so no attribute is shown.",
    !withheld && bare > 0 && `The last ${plural(bare, "change")} lack their attributes.`,
    partial > 0 && `Values are cut short in ${plural(partial, "change")}.`,
    unlisted > 0 && `${plural(unlisted, "change")} could not be listed.`,
  ].filter(Boolean);
  const remedy = "`planlock plan STACK` plans it on your own machine.";
  return gaps.length === 0
    ? ""
    : callout("waiting", html`<b>This diff is not whole.</b> ${gaps.join(" ")} ${prose(remedy)}`);
}
