import { html } from "hono/html";
import { plural, printable, shorten, spansOf } from "../../../domain/text/text.ts";
import { slugOf } from "../../comments/addresses.ts";
import type { PullRequestOverview, StackOverview } from "../../comments/overview.ts";
import { duration, SIGNS, type Html } from "../markup.ts";
import { draw, NODE, type Arrow, type Drawing } from "./graph-layout.ts";
import { essentialEdges, stepsOf } from "./graph-order.ts";

/** Past these a drawing is too dense to read, and its layout would hold up the server. */
const MAX_DRAWN = { stacks: 80, edges: 160 };
/** With no more stacks than this, those that have no dependency are drawn in the graph too. */
const FEW = 8;
const ID_COLUMNS = 24;
/** These take two columns. */
const WIDE = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/u;

function waveLabel({ name, bakeMs, manual }: NonNullable<StackOverview["wave"]>): string {
  return [
    `wave ${printable(name)}`,
    ...(manual ? ["manual"] : []),
    ...(bakeMs > 0 ? [`bakes ${duration(bakeMs)}`] : []),
  ].join(" · ");
}

/** A long id keeps its end, which is what tells it from its neighbours. */
function fitted(id: string): string {
  const characters = Array.from(printable(id));
  const columns = (part: readonly string[]): number => part.length + part.filter((each) => WIDE.test(each)).length;
  if (columns(characters) <= ID_COLUMNS) return characters.join("");
  const end = characters.slice(-ID_COLUMNS);
  while (columns(end) >= ID_COLUMNS) end.shift();
  return `…${end.join("")}`;
}

/** The three lines of a stack's box. */
function linesOf({ id, tone, status, counts, blockers }: StackOverview): [string, string, string] {
  const figures = counts === null ? [] : [`+${counts.add} ~${counts.change} −${counts.destroy}`];
  return [
    fitted(id),
    shorten(`${SIGNS[tone]} ${spansOf(status).join("")}`, 31),
    [...figures, ...(blockers.length > 0 ? [plural(blockers.length, "blocker")] : [])].join(" · "),
  ];
}

function describe({ id, status, blockers }: StackOverview): string {
  return spansOf([`${printable(id)}: ${status}`, ...blockers.map(({ summary }) => summary)].join("\n")).join("");
}

function box({ x, y, stack }: Drawing["stacks"][number]): Html {
  const [id, status, figures] = linesOf(stack);
  return html`<a class="node ${stack.tone}" id="n${slugOf(stack.id)}" href="#s${slugOf(stack.id)}">
    <title>${describe(stack)}</title>
    <rect x="${x}" y="${y}" width="${NODE.width}" height="${NODE.height}" rx="8" />
    <text class="id" x="${x + 12}" y="${y + 21}">${id}</text>
    <text class="status" x="${x + 12}" y="${y + 39}">${status}</text>
    <text class="figures" x="${x + 12}" y="${y + 56}">${figures}</text>
  </a>`;
}

function arrow({ kind, points }: Arrow): Html {
  const path = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    return from === undefined ? `M${x} ${y}` : `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}`;
  });
  return html`<path class="arrow ${kind}" d="${path.join(" ")}" marker-end="url(#head)" />`;
}

function frame({ x, y, width, height, wave }: Drawing["waves"][number]): Html {
  return html`<g class="wave">
    <title>${waveLabel(wave)}</title>
    <rect x="${x}" y="${y}" width="${width}" height="${height}" rx="12" />
    <text x="${x + 12}" y="${y + 19}">${shorten(waveLabel(wave), 34)}</text>
  </g>`;
}

function picture({ width, height, stacks, waves, arrows }: Drawing): Html {
  return html`<div class="scroll graph" id="graph" role="region" aria-label="Graph of the stacks" tabindex="0">
      <svg width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
        <marker id="head" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto" markerUnits="userSpaceOnUse">
          <path d="M0 0 L8 4 L0 8 z" />
        </marker>
        ${waves.map(frame)} ${arrows.map(arrow)} ${stacks.map(box)}
      </svg>
    </div>
    ${arrows.length > 0 ? html`<p class="muted legend">Applied along the arrows. Solid ones carry outputs.</p>` : ""}`;
}

function tiles(heading: string, stacks: readonly StackOverview[]): Html {
  const tile = (stack: StackOverview): Html => {
    const [id, status, figures] = linesOf(stack);
    return html`<a
      class="tile ${stack.tone}"
      id="n${slugOf(stack.id)}"
      href="#s${slugOf(stack.id)}"
      title="${describe(stack)}"
    >
      <span class="id">${id}</span><span class="status">${status}</span><span class="figures">${figures}</span>
      ${stack.wave && html`<span class="figures">${waveLabel(stack.wave)}</span>`}
    </a>`;
  };
  return html`${heading && html`<h3>${heading}</h3>`}
    <div class="tiles">${stacks.map(tile)}</div>`;
}

export function stackGraph({ stacks, edges }: Pick<PullRequestOverview, "stacks" | "edges">): Html {
  const linked = new Set(edges.flatMap(({ from, to }) => [from, to]));
  const isDrawn = ({ id, wave }: StackOverview): boolean =>
    linked.has(id) || wave !== null || (linked.size > 0 && stacks.length <= FEW);
  const [drawn, loose] = [stacks.filter(isDrawn), stacks.filter((stack) => !isDrawn(stack))];
  if (drawn.length === 0) return tiles("", loose);
  const arrows = drawn.length <= MAX_DRAWN.stacks ? essentialEdges(drawn, edges) : undefined;
  const fits = arrows !== undefined && arrows.length <= MAX_DRAWN.edges;
  const ordered = fits
    ? picture(draw(drawn, arrows))
    : stepsOf(drawn, edges).map((step, index) => tiles(`Step ${index + 1}`, step));
  return html`${ordered} ${loose.length > 0 ? tiles("In no order", loose) : ""}`;
}
