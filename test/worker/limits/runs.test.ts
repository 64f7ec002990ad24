import { describe, expect, it } from "vitest";
import { HTTP_BACKEND, startBench } from "../support/bench.ts";
import { startWorkerUnder } from "../support/sandboxes.ts";
import { allocate, perl, sleepers, write } from "./programs.ts";

const quoted = (script: string) => JSON.stringify(script).replaceAll("${", "$$${");
const OPTIONS = { requireLockFile: false };

const planning = (script: string) => ({
  "app/main.tf": `${HTTP_BACKEND}data "external" "a" { program = ["sh", "-c", ${quoted(script)}] }`,
});

/** The first resource exists by the time that the second runs the script. */
const applying = (script: string) => ({
  "app/main.tf": `${HTTP_BACKEND}
    resource "terraform_data" "first" {}
    resource "terraform_data" "second" {
      depends_on = [terraform_data.first]
      provisioner "local-exec" { command = ${quoted(script)} }
    }`,
});

const namesIn = (state) => state.resources.map(({ name }) => name);

// Under `user` the worker has only a container's capabilities, without the one to read another user's processes.
describe.each(["bubblewrap", "user"])("under %s", (sandbox) => {
  it("a plan fails with the limit that it passed, and the worker goes on", async () => {
    const bench = await startBench();
    const limits = { memory: "200MiB", disk: "20MiB", processes: 150 };
    await startWorkerUnder(bench, sandbox, ["external"], { operator: { limits } });
    const plan = async (script: string) =>
      bench.run({ kind: "plan", stack: await bench.stack(planning(script), OPTIONS), preview: false, given: {} });
    for (const [script, resource, limit] of [
      [perl.memfd(220), "memory", "200 MiB"],
      [`exec 3> gone; rm gone; ${write(30)} >&3; sleep 60`, "disk", "20 MiB"],
      [sleepers(160), "processes", "150"],
    ]) {
      expect(await plan(script)).toEqual({
        kind: "failed",
        problems: [
          {
            summary: expect.stringMatching(
              `^The run was stopped because it used \\d.* ${resource} limit is ${limit}.$`,
            ),
            remedy: expect.stringContaining(`raise \`limits.${resource}\``),
          },
        ],
      });
    }
    expect(await plan(`${perl.sharing(60, 5)}; echo {}`)).toMatchObject({ kind: "planned" });
  });
});

it.each([
  ["bubblewrap", "terraform", "memory", allocate(320), {}],
  ["user", "tofu", "disk", `${write(30)} > large; sleep 60`, {}],
  ["bubblewrap", "tofu", "processes", sleepers(220), { "app/terragrunt.hcl": "" }],
])(
  "under %s, an apply with %s that passes the %s limit saves its state",
  async (sandbox, binary, resource, script, unit) => {
    const bench = await startBench();
    const limits = { memory: "300MiB", disk: "20MiB", processes: 200 };
    await startWorkerUnder(bench, sandbox, [], { operator: { limits } });
    const stack = await bench.stack({ ...applying(script), ...unit }, { binary });
    const isUnit = Object.keys(unit).length > 0;
    const outcome = await bench.run(
      await bench.planned(isUnit ? { ...stack, kind: "terragrunt", generatedBy: null } : stack),
    );
    const state = bench.states.state("app");
    expect(outcome).toMatchObject({ kind: "apply-failed", erroredState: false, state: { lineage: state.lineage } });
    expect(outcome.problems[0].summary).toMatch(
      new RegExp(`^The apply was interrupted because .* the ${resource} limit is`),
    );
    expect(namesIn(state)).toContain("first");
    expect(bench.states.locked("app")).toBe(false);
  },
);

it("an apply that passes the disk limit keeps the state that its backend refuses", async () => {
  const bench = await startBench();
  await startWorkerUnder(bench, "bubblewrap", [], { operator: { limits: { disk: "20MiB" } } });
  const job = await bench.planned(await bench.stack(applying(`${write(30)} > large; sleep 60`)));
  bench.states.failWrites = true;
  const run = await bench.offer(job);
  const outcome = await bench.outcomeOf(run);
  expect(outcome).toMatchObject({ kind: "apply-failed", erroredState: true });
  expect(outcome.problems[0].summary).toContain("the disk limit is 20 MiB");
  expect(namesIn(JSON.parse(String(await bench.artifacts.readErroredState(run.id))))).toContain("first");
});
