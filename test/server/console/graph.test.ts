import fc from "fast-check";
import { expect, test } from "vitest";
import { stackGraph } from "../../../src/server/console/parts/graph.ts";
import { draw, NODE } from "../../../src/server/console/parts/graph-layout.ts";
import { essentialEdges, stepsOf } from "../../../src/server/console/parts/graph-order.ts";

const stack = (id, index?) => ({
  id,
  tone: "waiting",
  status: "Needs approval",
  counts: null,
  blockers: [],
  wave: index === undefined ? null : { index, name: `w${index}`, group: "shop", bakeMs: 0, manual: false },
});
const edge = (from, to, carriesOutputs = false) => ({ from, to, carriesOutputs });
const stacks = [stack("shop@us", 2), stack("shop@eu", 0), stack("cache"), stack("network")];
const edges = [
  edge("network", "cache"),
  ...["shop@eu", "shop@us"].map((id) => edge("cache", id)),
  edge("network", "shop@eu", true),
  edge("network", "shop@us"),
];

test("waves and edges make the steps, and only an order that a longer way implies is left undrawn", () => {
  expect(stepsOf(stacks, edges).map((step) => step.map(({ id }) => id))).toEqual([
    ["network"],
    ["cache"],
    ["shop@eu"],
    ["shop@us"],
  ]);
  expect(essentialEdges(stacks, edges)).toEqual([edges[0], edges[1], edges[3]]);
  const { waves, arrows } = draw(stacks, []);
  expect([waves.map(({ wave }) => wave.name), waves[1].x < waves[0].x, arrows.map(({ kind }) => kind)]).toEqual([
    ["w2", "w0"],
    true,
    ["wave"],
  ]);
});

test("no two stacks overlap, and each arrow points to the right", () => {
  const pairs = fc.uniqueArray(fc.tuple(fc.nat(9), fc.nat(9)), { selector: String });
  const property = fc.property(pairs, (drawn) => {
    const all = Array.from({ length: 10 }, (_, index) => stack(`s${index}`, index < 6 ? undefined : index >> 1));
    const { stacks: boxes, arrows } = draw(
      all,
      drawn.filter(([a, b]) => a < b).map(([a, b]) => edge(`s${a}`, `s${b}`)),
    );
    const touching = (a, b) => Math.abs(a.x - b.x) < NODE.width && Math.abs(a.y - b.y) < NODE.height;
    expect(boxes.map((box) => boxes.filter((other) => touching(box, other)).length)).toEqual(all.map(() => 1));
    for (const { points } of arrows)
      expect(points.map(({ x }) => x)).toEqual(points.map(({ x }) => x).toSorted((a, b) => a - b));
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a long id keeps as much of its end as fits its box, in wide characters too", async () => {
  const ids = ["a".repeat(24), `a${"b".repeat(24)}`, "環境".repeat(10)];
  const page = String(await stackGraph({ stacks: ids.map((id) => stack(id)), edges: [] }));
  expect(page.match(/(?<=class="id">)[^<]+/g)).toEqual([ids[0], `…${"b".repeat(23)}`, `…境${"環境".repeat(5)}`]);
});

test("too many stacks for a drawing are all shown, in steps", async () => {
  const many = Array.from({ length: 500 }, (_, index) => stack(`s${index}`));
  const page = String(
    await stackGraph({ stacks: [stack("base"), ...many], edges: many.slice(1).map(({ id }) => edge("base", id)) }),
  );
  expect([page.includes("<svg"), page.match(/<h3>.*?</g), page.match(/class="tile /g).length]).toEqual([
    false,
    ["<h3>Step 1<", "<h3>Step 2<", "<h3>In no order<"],
    501,
  ]);
});
