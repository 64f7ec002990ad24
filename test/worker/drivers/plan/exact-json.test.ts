import fc from "fast-check";
import { expect, it } from "vitest";
import { parseExactJson } from "../../../../worker/drivers/plan/exact-json.ts";

it("agrees with JSON.parse wherever that loses nothing", () => {
  const agrees = fc.property(fc.json(), (text) => {
    expect(parseExactJson(text, () => "changed")).toEqual(JSON.parse(text));
  });
  fc.assert(agrees, { seed: 1, numRuns: 300 });
});

it("keeps the digits of long numbers, and leaves strings alone", () => {
  const text = String.raw`["\\", 9007199254740993, "\" 9007199254740993", -1e400]`;
  expect(parseExactJson(text, (digits) => ({ digits }))).toEqual([
    "\\",
    { digits: "9007199254740993" },
    '" 9007199254740993',
    { digits: "-1e400" },
  ]);
});
