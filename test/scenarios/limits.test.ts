import { expect, test } from "vitest";
import { checks, newRepository, planGate, summary, summaryOf, useInstallation, value } from "../support/scenario.ts";
import { allocate } from "../worker/limits/programs.ts";

const it = useInstallation({ operator: { limits: { memory: "250MiB" } } });

test("a plan that passes a limit fails once, with the cause in its comment, and the plan beside it finishes", async () => {
  const e = await newRepository(it);
  const gate = await planGate();
  const modest = await e.open(e.stack("modest", gate.code, value("x", 1)));
  await gate.reached();

  const greedy = await e.open(
    e.stack("greedy", `data "external" "a" { program = ["sh", "-c", ${JSON.stringify(allocate(300))}] }`),
  );
  await checks(greedy, "failure", "failure");
  await summary(greedy, "the memory limit is 250 MiB");
  expect(summaryOf(greedy)).toMatch(/The run was stopped because it used [\d\\.]+ MiB of memory/);
  expect(summaryOf(greedy)).toContain("raise `limits.memory` in `PLANLOCK_CONFIG`");
  expect(it.workers[0].output.match(/"stack":"greedy".*Run claimed/g)).toHaveLength(1);

  gate.open();
  await summary(modest, "| `modest` | 1 | 0 | 0 |");
  expect(it.workers[0].output.match(/"stack":"modest".*Run claimed/g)).toHaveLength(1);
});
