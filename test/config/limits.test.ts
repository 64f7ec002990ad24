import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { readOperatorFile } from "../../src/config/operator/operator.ts";
import { scratch } from "../worker/support/bench.ts";

const GIB = 2 ** 30;
const DEFAULTS = { memory: 4 * GIB, disk: 20 * GIB, processes: 1024 };

async function read(text: string) {
  const file = join(await scratch(), "operator.yml");
  await writeFile(file, text);
  const settings = await readOperatorFile(file);
  return settings.ok ? settings.value.limits : settings.problems.map(({ summary, remedy }) => `${summary} ${remedy}`);
}

it.each([
  ["limits: {memory: 4GiB, disk: 20GiB, processes: 1024}", DEFAULTS],
  ["limits:", DEFAULTS],
  ["limits: none", null],
  ['limits: {processes: "64"}', { ...DEFAULTS, processes: 64 }],
])("reads %s", async (text, limits) => {
  expect(await read(text)).toEqual(limits);
});

it.each([
  ["8Gi", 8 * GIB],
  ["8 gib", 8 * GIB],
  ["1.5GiB", 1.5 * GIB],
  ["512MiB", GIB / 2],
  ["8GB", 8e9],
  ["500m", 5e8],
  ["1Ti", 1024 * GIB],
])("reads the size %s", async (size, disk) => {
  expect(await read(`limits:\n  disk: ${size}`)).toEqual({ ...DEFAULTS, disk });
});

it.each(["4096", '"4096"', "0GiB", "-1GiB", "1,5GiB", "4 gigs", "100KiB", "50%", "GiB"])(
  "refuses the size %s",
  async (size) => {
    expect(await read(`limits:\n  memory: ${size}`)).toEqual([
      expect.stringMatching(/^`limits.memory` is not valid. Set it to a size with a unit/),
    ]);
  },
);

it.each([
  ["limits: {memroy: 1GiB}", "`memory`"],
  ["limits: {processes: 0}", "from 1 to"],
  ["limits: 4GiB", "`limits: {memory: 8GiB}`"],
])("refuses %s", async (text, remedy) => {
  expect(await read(text)).toEqual([expect.stringContaining(remedy)]);
});
