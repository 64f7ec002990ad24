import { html } from "hono/html";

export type Html = ReturnType<typeof html>;

export type Tone = "good" | "ready" | "busy" | "waiting" | "bad" | "quiet";

/** Each tone has a sign of its own, so that nothing is told by colour alone. */
export const SIGNS: Record<Tone, string> = { good: "✓", ready: "▸", busy: "↻", waiting: "…", bad: "✕", quiet: "–" };

export function badge(tone: Tone, label: string): Html {
  return html`<span class="badge ${tone}"><span aria-hidden="true">${SIGNS[tone]}</span> ${label}</span>`;
}

/** A message of the core, in which backticks mark names. */
export function prose(message: string): Html {
  return html`${message.split(/`([^`]*)`/).map((part, index) => (index % 2 === 0 ? part : html`<code>${part}</code>`))}`;
}

/** In UTC, until the browser puts it in the viewer's zone. */
export function time(at: number): Html {
  const iso = new Date(at).toISOString();
  return html`<time datetime="${iso}">${iso.slice(0, 16).replace("T", " ")} UTC</time>`;
}

export function empty(message: string): Html {
  return html`<p class="empty">${prose(message)}</p>`;
}

type Cell = Html | string | number;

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
