import { expect, it } from "vitest";
import { startBench } from "../../support/bench.ts";

const BACKEND = 'terraform {\n  backend "http" {}\n}\n';

it.each(["tofu", "terraform"])(
  "%s: names a variable without a value, and where a backend's settings go",
  async (binary) => {
    const bench = await startBench();
    await bench.worker();
    const problems = async (hcl, settings) => {
      const stack = await bench.stack({ "app/main.tf": BACKEND + hcl }, { binary, ...settings });
      const job = { kind: "plan", stack: { ...stack, path: "app" }, preview: false, given: {} };
      return (await bench.outcomeOf(await bench.offer(job))).problems;
    };
    expect(await problems('variable "region" {}', {})).toMatchObject([
      { summary: "No value for required variable `region`", file: "app/main.tf", line: 4 },
    ]);
    expect(await problems("", { backend: {} })).toMatchObject([{ remedy: expect.stringContaining("`backend_files`") }]);
  },
);
