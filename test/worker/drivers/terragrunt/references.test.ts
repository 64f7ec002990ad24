import { expect, it } from "vitest";
import { parseFile } from "../../../../src/discovery/hcl/parser.ts";
import { mockedPaths } from "../../../../worker/drivers/terragrunt/dependencies/mocks.ts";
import { referencesIn } from "../../../../worker/drivers/terragrunt/dependencies/references.ts";

it.each([
  ["dependency.a.outputs.id", [["a", "id"]]],
  ['dependency["a"].outputs["ids"].eu', [["a", "ids", "eu"]]],
  ["dependency.a.outputs[dependency.b.outputs.key].x", [["a"], ["b", "key"]]],
  ["dependency.a.outputs.list[*].id", [["a", "list"]]],
  [
    '"%{ if dependency.a.outputs.on }${dependency.a.outputs.id}%{ endif }"',
    [
      ["a", "on"],
      ["a", "id"],
    ],
  ],
  ["1 + dependency.a.outputs.size", [["a", "size"]]],
  ['lookup(dependency.a.outputs, "id")', [["a"]]],
  ["[for each in dependency : each.outputs]", [[]]],
  ["include.root.dependency.a.outputs.id", [["a", "id"]]],
  ["jsonencode(include.root)", [[]]],
  ['"dependency.a.outputs.id" # dependency.a.outputs', []],
])("finds what %s uses", (expression, references) => {
  expect(referencesIn(parseFile(Buffer.from(`a = ${expression}`), "native").body)).toEqual(references);
});

it.each([
  [{ a: 1, b: 1 }, { a: 2 }, false, [["b"]]],
  [{ a: { x: 1 } }, { a: {} }, false, []],
  [{ a: { x: 1, y: 1 } }, { a: { x: 2 } }, true, [["a", "y"]]],
  [{ a: "plain" }, { a: { x: 2 } }, true, [["a"]]],
  [{ constructor: 1 }, { a: 1 }, false, [["constructor"]]],
])("finds where mocks %j stay beside outputs %j (deep: %s)", (mocks, real, deep, paths) => {
  expect(mockedPaths(mocks, real, deep)).toEqual(paths);
});
