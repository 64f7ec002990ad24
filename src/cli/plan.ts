import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { localStacks } from "../discovery/local/local.ts";
import { readOperatorSettings } from "../config/operator/operator.ts";
import { consumersOf } from "../domain/layers/output-rules.ts";
import { countsTable } from "../server/comments/table.ts";
import { upstreamStatusOf, type Upstreams } from "../../worker/dry-run/upstream-outputs.ts";
import { Laptop, say } from "../../worker/dry-run/laptop.ts";
import { byState, findScope, type Scope } from "../../worker/dry-run/targets.ts";
import { takeTurn, type Turn } from "../../worker/dry-run/turn.ts";
import { refuse } from "./problems.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const INTERRUPTED = 130;

async function planInOrder({ all, unlisted, selected }: Scope, laptop: Laptop): Promise<number> {
  const turns = new Map<string, Turn & { id: string }>();
  const world: Upstreams = { stacks: byState(all), outlooks: turns, read: (stack) => laptop.read(stack) };
  const consumers = consumersOf(all.map((stack) => ({ ...stack, removed: false })));
  for (const stack of selected) {
    if (stack.kind !== "targets") say(`Planning ${stack.id}`);
    const feed = await upstreamStatusOf(stack, world);
    if (stack.kind === "targets") {
      // Its targets speak for it, unless their list is missing or will change.
      if (!unlisted.includes(stack) && feed.awaited.length + feed.blockers.length === 0) continue;
      say(`Listing the targets of ${stack.id}`);
    }
    turns.set(stack.state, {
      id: stack.id,
      ...(await takeTurn(stack, feed, consumers.get(stack.state) ?? [], laptop)),
    });
  }
  const rows = [...turns.values()];
  if (rows.length === 0) say("There are no stacks here.");
  else process.stdout.write(`\n${countsTable(rows).trimEnd()}\n`);
  return rows.every(({ passed }) => passed) ? 0 : 1;
}

/** `planlock plan`. Gives the exit code: 1 when a stack fails or is blocked, and 130 when interrupted. */
export async function runPlan({ stacks, cwd }: { stacks: string[]; cwd: string }): Promise<number> {
  const operator = await readOperatorSettings(process.env.PLANLOCK_CONFIG?.trim() || undefined);
  if (!operator.ok) return refuse(operator.problems);
  const found = await localStacks(cwd);
  if (!found.ok) return refuse(found.problems);
  const { root, files, tree } = found.value;
  const here = relative(root, await realpath(cwd));
  if (!existsSync(join(root, ".git"))) say(`Taking ${root} as the repository's root.`);

  const stopping = new AbortController();
  const stop = (): void => {
    if (!stopping.signal.aborted) process.stderr.write("Stopping.\n");
    stopping.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  try {
    const host = { kind: "laptop", environment: process.env, operator: operator.value } as const;
    const laptop = new Laptop({ host, workingTree: { root, files, tree } }, stopping.signal);
    const scope = await findScope(found.value.stacks, { cwd, here, typed: stacks }, (stack) => laptop.read(stack));
    return scope.ok ? await planInOrder(scope.value, laptop) : refuse(scope.problems);
  } catch (fault) {
    if (stopping.signal.aborted) return INTERRUPTED;
    throw fault;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
  }
}
