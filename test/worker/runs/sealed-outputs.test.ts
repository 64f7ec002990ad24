import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { parseOutputs, targetNames } from "../../../worker/drivers/state/outputs.ts";
import { MAX_EXPORTED_BYTES, sealStateOutputs, unsealGiven } from "../../../worker/runs/sealed-outputs.ts";
import { Redactor } from "../../../worker/secrets/redactor.ts";
import { noLinks } from "../../support/samples.ts";

const sealing = { keys: [randomBytes(32)], repositoryId: 1, redactor: new Redactor(), withheld: [] };

function read(value: string) {
  const live = parseOutputs(`{"a": {"sensitive": false, "value": ${value}}}`);
  return sealStateOutputs(live, { ...noLinks(), exported: ["a"] }, sealing);
}

it("hashes values by every digit, and not by the order of keys", () => {
  const hash = (value: string) => read(value).value.outputs.a.hash;
  expect(hash('{"x": 1, "y": [2]}')).toBe(hash('{"y":[2],"x":1}'));
  expect(new Set(["9007199254740993", "9007199254740992", '"9007199254740993"'].map(hash)).size).toBe(3);
});

it("opens a value only in its repository and under its hash", () => {
  const [[hash, sealed]] = Object.entries(read("9007199254740993").value.values);
  expect(unsealGiven({ v: { hash, sealed } }, sealing)).toEqual({ ok: true, value: { v: "9007199254740993" } });
  expect(unsealGiven({ v: { hash, sealed } }, { ...sealing, repositoryId: 2 }).ok).toBe(false);
  expect(unsealGiven({ v: { hash: read("1").value.outputs.a.hash, sealed } }, sealing).ok).toBe(false);
});

it("refuses to pass on more than the limit", () => {
  expect(read(JSON.stringify("x".repeat(MAX_EXPORTED_BYTES))).problems[0].summary).toMatch(/256 KiB.*`a`/);
});

it.each([
  ['["eu",7,123456789012345678901]', ["eu", "7", "123456789012345678901"]],
  ["[]", []],
  ['["7",7]', null],
  ["[1.5]", null],
  ["[-1]", null],
  ['["a b"]', null],
  ['{"eu":1}', null],
  [JSON.stringify(Array.from({ length: 501 }, (_, index) => index)), null],
])("takes the target names of list %#", (json, names) => {
  expect(targetNames(json)).toEqual(names);
});
