import { expect, test } from "vitest";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { everyStack } from "../../../src/domain/stacks/graph.ts";
import { movesOf } from "../../../src/domain/states/moves.ts";
import { doubtAboutDestroy } from "../../../src/domain/states/state-rules.ts";
import { answer } from "../../discovery/change.ts";

const stack = (path, address, name) => ({
  [`${path}/main.tf`]: `terraform {\n  backend "http" {\n    address = "http://${address}"\n  }\n}\nresource "terraform_data" "${name}" {}\n`,
});
const gone = (...paths) => Object.fromEntries(paths.map((path) => [`${path}/main.tf`, null]));

/** What becomes of each removed stack. `states` gives each stack's lineage and resources, as `lineage:contents`. */
async function fates(before, edits, states) {
  const found = await answer(before, edits, {}, { comparesStates: true });
  const stacks = everyStack(found);
  const record = { ...emptyRecord(), revision: { serial: 1 }, inspections: {} };
  for (const { id, state } of stacks.values()) {
    const [lineage, contents] = (states[id] ?? `${id}:${id}`).split(":");
    const facts = { lineage, serial: 1, size: 1, contents };
    if (found.compared?.includes(state)) record.inspections[state] = { revision: 1, result: { kind: "seen", facts } };
    else record.entries[state] = { plan: { summary: { state: facts } } };
  }
  const { movedTo } = movesOf({ record, repoRecord: emptyRepoRecord(0) }, 1, found);
  const fate = (removed) =>
    stacks.get(movedTo.get(removed.state))?.id ?? doubtAboutDestroy(record, removed, stacks) ?? "destroyed";
  return Object.fromEntries(found.stacks.filter(({ removed }) => removed).map((each) => [each.id, fate(each)]));
}

const SPLIT = { why: "shared-lineage", relative: "c" };
const [a, b] = [stack("a", "one/a", "x"), stack("b", "one/b", "y")];
/** It is like `b`, and nothing like `a`. */
const c = stack("c", "one/c", "y");

test.each([
  ["another removal's peer", { ...a, ...b, ...c }, gone("a", "b")],
  [
    "another removal's peer, beside a peer of its own",
    { ...a, ...b, ...c, ...stack("d", "one/d", "x") },
    gone("a", "b"),
  ],
  ["another removal's respelling", { ...a, ...b, ...stack("c", "two/b", "z") }, gone("a", "b")],
  ["another removal's successor", { ...a, ...b }, { ...gone("a", "b"), ...c }],
  ["a new stack's lookalike", { ...a, ...c }, { ...gone("a"), ...stack("new", "two/c", "z") }],
])("a state that is compared as %s needs more than the lineage to show a move", async (_, before, edits) => {
  expect((await fates(before, edits, { a: "l:first", c: "l:second" })).a).toEqual(SPLIT);
  expect((await fates(before, edits, { a: "l:first", c: "l:first" })).a).toBe("c");
  expect((await fates(before, edits, { a: "l:first", c: "m:second" })).a).toBe("destroyed");
});

test.each([
  ["respelled", { ...a, ...b, ...stack("c", "two/a", "y") }, gone("a", "b")],
  ["its successor", { ...a, ...b }, { ...gone("a", "b"), ...stack("c", "one/c", "x") }],
  ["new, and like no removed stack", { ...a, ...b }, { ...gone("a", "b"), ...stack("c", "one/c", "z") }],
])("the lineage is enough for a stack that is %s, whatever else is removed", async (_, before, edits) => {
  expect((await fates(before, edits, { a: "l:first", c: "l:second" })).a).toBe("c");
});

test("split states that move together each go to the successor that has their resources", async () => {
  const before = { ...stack("a", "one/a", "x"), ...stack("b", "one/b", "x") };
  const edits = { ...gone("a", "b"), ...stack("c", "one/c", "x"), ...stack("d", "one/d", "x") };
  const states = { a: "l:first", b: "l:second", c: "l:first", d: "l:second" };
  expect(await fates(before, edits, states)).toEqual({ a: "c", b: "d" });
});
