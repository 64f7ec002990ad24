import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import type { OperatorSettings } from "../../src/config/operator/operator.ts";
import { localStacks } from "../../src/discovery/local/local.ts";
import { consumersOf } from "../../src/domain/layers/output-rules.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Report, StackResult } from "./events.ts";
import { Laptop } from "./laptop.ts";
import { planStack } from "./plan-stack.ts";
import { byState, findScope } from "./scope.ts";
import { checkUpstreams } from "./upstreams.ts";

interface DryRunRequest {
  cwd: string;
  /** The stacks as the user typed them. None means all. */
  typed: readonly string[];
  operator: OperatorSettings;
  signal: AbortSignal;
}

/** Plans stacks of the working tree, upstream first, and reports each result. It throws once the signal has aborted. */
export async function dryRun({ cwd, typed, operator, signal }: DryRunRequest, report: Report): Promise<Checked<void>> {
  const found = await localStacks(cwd);
  if (!found.ok) return found;
  const { root, files, tree } = found.value;
  const here = relative(root, await realpath(cwd));
  if (!existsSync(join(root, ".git"))) report({ kind: "root-guessed", root });

  const host = { kind: "laptop", environment: process.env, operator } as const;
  const laptop = new Laptop({ host, workingTree: { root, files, tree }, signal }, report);
  const scope = await findScope(found.value.stacks, { cwd, here, typed }, laptop);
  if (!scope.ok) return scope;
  const { all, unlisted, selected } = scope.value;
  const progress = { stacks: byState(all), results: new Map<string, StackResult>() };
  const consumers = consumersOf(all);
  for (const stack of selected) {
    if (stack.kind !== "targets") report({ kind: "planning", stack });
    const upstreams = await checkUpstreams(stack, progress, laptop);
    if (stack.kind === "targets") {
      // A list gets a result of its own only when it is missing or will change. Otherwise its targets have theirs.
      if (upstreams.kind === "ready" && !unlisted.includes(stack)) continue;
      report({ kind: "listing", stack });
    }
    const result = await planStack(stack, upstreams, consumers.get(stack.state) ?? [], laptop);
    if (stack.kind !== "targets") progress.results.set(stack.state, result);
    report({ kind: "result", stack, result });
  }
  return { ok: true, value: undefined };
}
