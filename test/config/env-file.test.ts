import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadEnvFile } from "../../scripts/env-file.mjs";
import { variablesOf, withVariables } from "../../src/config/environment/env-file.ts";
import { scratch } from "../toolchain/scratch.ts";

test.each([
  ["", "A=1\n"],
  ["B=2", "B=2\nA=1\n"],
  ["A=\nB=2\n", "A=1\nB=2\n"],
  ['\uFEFFA=""\r\nB=2\r\n', "\uFEFFA=1\r\nB=2\r\n"],
  ["export A= # from GitHub\n", "export A=1 # from GitHub\n"],
  ["# A=\nAA=\n", "# A=\nAA=\nA=1\n"],
  ["A='1'\n", "A='1'\n"],
])("A=1 goes into %j", (before, after) => {
  expect(withVariables(before, { A: "1" })).toEqual({ ok: true, value: after });
});

test.each(["A=2\n", 'B="one\nA=\ntwo"\n'])("%j would lose a value, and is refused", (before) => {
  expect(withVariables(before, { A: "1" }).ok).toBe(false);
});

test.each(["A=1\n  \nB=2\n", "A=1\n\t# C=3\n  B=2", "A=1\n[notes]\nexport B=2\n", "\uFEFF# one\rA=1\rB=2\r"])(
  "%j is read as it is meant, by npm's scripts too",
  async (text) => {
    const [file, environment] = [join(await scratch(), ".env"), {}];
    await writeFile(file, text);
    loadEnvFile(file, environment);
    expect([variablesOf(text), environment]).toEqual([
      { A: "1", B: "2" },
      { A: "1", B: "2" },
    ]);
  },
);

test("any value without a quote is read back as it was written", () => {
  const values = fc.string({ minLength: 1 }).filter((text) => !text.includes("'") && text === text.trim());
  const property = fc.property(values, (value) => {
    const written = withVariables("A=\nB=2\n", { A: value, C: value });
    expect(written.ok && variablesOf(written.value)).toEqual({ A: value, B: "2", C: value });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
