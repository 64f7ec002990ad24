import { Graph, layout } from "@dagrejs/dagre";
import { z } from "zod";
import type { PullRequestOverview, StackOverview } from "../../comments/overview.ts";
import { blocksOf, waveOrder, type Block } from "./graph-order.ts";

export const NODE = { width: 220, height: 66 };
const GAP = 8;
const WAVE_HEADING = 22;

/** What the layout leaves on the graph. A box's point is its centre. */
const Point = z.object({ x: z.number(), y: z.number() });
type Point = z.infer<typeof Point>;
const Size = z.object({ width: z.number(), height: z.number() });
type Size = z.infer<typeof Size>;
const Box = Point.extend(Size.shape);
const Route = z.object({ points: z.array(Point) });

export interface Arrow {
  kind: "outputs" | "order" | "wave";
  points: Point[];
}

export interface Drawing extends Size {
  /** By their top left corners. */
  stacks: (Point & { stack: StackOverview })[];
  waves: (Point & Size & { wave: NonNullable<StackOverview["wave"]> })[];
  arrows: Arrow[];
}

function sizeOf({ wave, stacks }: Block): Size {
  if (wave === null) return { ...NODE };
  return { width: NODE.width + 2 * GAP, height: WAVE_HEADING + GAP + stacks.length * (NODE.height + GAP) };
}

/** Left to right, in the order of applying. */
export function draw(stacks: readonly StackOverview[], edges: PullRequestOverview["edges"]): Drawing {
  const blocks = blocksOf(stacks);
  const keys = new Map(blocks.flatMap((block, index) => block.stacks.map(({ id }) => [id, String(index)])));
  const keyOf = (block: Block): string => String(blocks.indexOf(block));
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 16, ranksep: 48, marginx: 16, marginy: 16 });
  for (const block of blocks) graph.setNode(keyOf(block), sizeOf(block));
  const between = edges.flatMap((edge) => {
    const [from, to] = [keys.get(edge.from), keys.get(edge.to)];
    return from === undefined || to === undefined || from === to ? [] : { edge, from, to };
  });
  const waves = waveOrder(blocks).map(([earlier, later]) => ({ from: keyOf(earlier), to: keyOf(later) }));
  for (const { from, to } of [...between, ...waves]) graph.setEdge(from, to, {});
  layout(graph);

  const drawing: Drawing = { ...Size.parse(graph.graph()), stacks: [], waves: [], arrows: [] };
  for (const block of blocks) {
    const { x, y, width, height } = Box.parse(graph.node(keyOf(block)));
    const [left, top, { wave }] = [x - width / 2, y - height / 2, block];
    if (wave !== null) drawing.waves.push({ x: left, y: top, width, height, wave });
    for (const [index, stack] of block.stacks.entries()) {
      const within = wave === null ? 0 : WAVE_HEADING + GAP + index * (NODE.height + GAP);
      drawing.stacks.push({ x: x - NODE.width / 2, y: top + within, stack });
    }
  }

  // Every second point of a long edge lies in a column, where it must run level to keep clear of the stacks.
  const lanes = (from: string, to: string): Point[] =>
    Route.parse(graph.edge(from, to))
      .points.slice(1, -1)
      .filter((_, index) => index % 2 === 1)
      .flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + side * (NODE.width / 2 + GAP), y })));
  const places = new Map(drawing.stacks.map((place) => [place.stack.id, place]));
  const port = (id: string, across: number): Point => {
    const { x = 0, y = 0 } = places.get(id) ?? {};
    return { x: x + across, y: y + NODE.height / 2 };
  };
  const wavePort = (key: string, side: number): Point => {
    const { x, y, width, height } = Box.parse(graph.node(key));
    return { x: x + (side * width) / 2, y: y - height / 2 + WAVE_HEADING - GAP };
  };
  for (const { edge, from, to } of between) {
    const points = [port(edge.from, NODE.width), ...lanes(from, to), port(edge.to, 0)];
    drawing.arrows.push({ kind: edge.carriesOutputs ? "outputs" : "order", points });
  }
  for (const { from, to } of waves)
    drawing.arrows.push({ kind: "wave", points: [wavePort(from, 1), ...lanes(from, to), wavePort(to, -1)] });
  return drawing;
}
