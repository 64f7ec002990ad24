import { expect, test } from "vitest";
import { graphBlock } from "../../../src/server/comments/graph.ts";
import { BODY_BUDGET, openSummary } from "../../../src/server/comments/summary.ts";
import { SimulatedRepository } from "../../domain/layers/simulated-repository.ts";

test("layers, with one deferred and one behind it", async () => {
  const { assessment } = new SimulatedRepository({}).open({
    identities: {},
    network: { after: ["identities"], out: { vpc_id: "v" } },
    cluster: { inputs: { vpc_id: "network.vpc_id" } },
    dns: { after: ["cluster"] },
  });
  const text = openSummary({ assessment, head: "a".repeat(40), baseRef: "main", changes: new Map() }, BODY_BUDGET);
  await expect(text.replaceAll(/`[0-9a-f]{12}`/g, "`ID`")).toMatchFileSnapshot("golden/layers.md");
});

test("a name stays text in the drawing", () => {
  const edges = [{ from: 'a"]-->x\n```<b>', to: "é@prod", carriesOutputs: true }];
  expect(graphBlock({ edges }, 1000).split("\n").slice(2, 4)).toEqual([
    '  n0["a#34;#93;--#62;x#92;u000a#96;#96;#96;#60;b#62;"]',
    '  n1["#233;#64;prod"]',
  ]);
});

test("a graph with no edges, too many stacks or no room is not drawn", () => {
  const chain = (length) =>
    Array.from({ length }, (_, n) => ({ from: `s${n}`, to: `s${n + 1}`, carriesOutputs: false }));
  const drawn = (length, budget) => graphBlock({ edges: chain(length) }, budget) !== "";
  expect([drawn(0, 9000), drawn(39, 9000), drawn(40, 9000), drawn(39, 500)]).toEqual([false, true, false, false]);
});
