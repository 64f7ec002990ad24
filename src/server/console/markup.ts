import { html } from "hono/html";
import type { Counts } from "../../domain/plans/changes.ts";
import { printable, spansOf } from "../../domain/text/text.ts";
import { pullPath, type Named } from "../comments/addresses.ts";
import type { Tone } from "../comments/overview.ts";

export type Html = ReturnType<typeof html>;

/** Each tone has a sign of its own, so that nothing is told by colour alone. */
export const SIGNS: Record<Tone, string> = { good: "✓", ready: "▸", busy: "↻", waiting: "…", bad: "✕", quiet: "–" };

export function badge(tone: Tone, label: string): Html {
  return html`<span class="badge ${tone}"><span aria-hidden="true">${SIGNS[tone]}</span> ${prose(label)}</span>`;
}

/** One of Planlock's messages, in which backticks mark names. */
export function prose(message: string): Html {
  return html`${spansOf(message).map((span, index) => (index % 2 === 0 ? printable(span) : name(span)))}`;
}

/** What a user chose, such as a stack's id or a branch. */
export function name(text: string): Html {
  return html`<code>${printable(text)}</code>`;
}

export function link(href: string, label: Cell): Html {
  return html`<a href="${href}">${label}</a>`;
}

export function pullLink(repository: Named, number: number | null): Cell {
  return number === null ? "" : link(pullPath(repository, number), `#${number}`);
}

export function callout(tone: Tone, content: Cell): Html {
  return html`<div class="callout ${tone}">${content}</div>`;
}

/** A dash when there is no plan to count: that is never shown as zero. */
export function changeCounts(counts: Pick<Counts, "add" | "change" | "destroy"> | null): Html {
  if (counts === null) return html`<span class="muted">–</span>`;
  const part = (tone: Tone, sign: string, count: number, verb: string): Html =>
    html`<span class="toned ${count > 0 ? tone : "quiet"}"
      >${sign}${count}<span class="unseen"> to ${verb}</span></span
    >`;
  return html`<span class="mono nowrap"
    >${part("good", "+", counts.add, "add")} ${part("waiting", "~", counts.change, "change")}
    ${part("bad", "−", counts.destroy, "destroy")}</span
  >`;
}

/** Those whose value is empty are left out. */
export function facts(values: Readonly<Record<string, Cell>>): Html {
  const fact = ([term, value]: [string, Cell]): Cell =>
    value === ""
      ? ""
      : html`<div>
          <dt>${term}</dt>
          <dd>${value}</dd>
        </div>`;
  return html`<dl class="facts">${Object.entries(values).map(fact)}</dl>`;
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** In UTC, until the browser puts it in the viewer's zone. */
export function time(at: number): Html {
  const iso = new Date(at).toISOString();
  return html`<time datetime="${iso}">${iso.slice(0, 16).replace("T", " ")} UTC</time>`;
}

export function empty(message: string): Html {
  return html`<p class="empty">${prose(message)}</p>`;
}

export type Cell = Html | string | number;

/** At phone width it scrolls sideways by itself, also from the keyboard. */
export function table(label: string, headings: readonly string[], rows: readonly (readonly Cell[])[]): Html {
  const row = (cells: readonly Cell[]): Html =>
    html`<tr>
      ${cells.map((cell) => html`<td>${cell}</td>`)}
    </tr>`;
  return html`<div class="scroll" role="region" aria-label="${label}" tabindex="0">
    <table>
      <thead>
        <tr>
          ${headings.map((heading) => html`<th scope="col">${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(row)}
      </tbody>
    </table>
  </div>`;
}
