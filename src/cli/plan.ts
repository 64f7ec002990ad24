import { realpath } from "node:fs/promises";
import { posix, relative } from "node:path";
import { localStacks } from "../../worker/discovery/local.ts";
import { DETAILS_HINT, type Plan } from "../../worker/drivers/root-module.ts";
import type { Host } from "../../worker/engines/environment.ts";
import { type DryRun, dryRun } from "../../worker/jobs/dry-run.ts";
import { PackageUnreachable } from "../../worker/packages/refusal.ts";
import { readOperatorSettings } from "../config/operator.ts";
import { type Counts, lostResources } from "../core/changes.ts";
import type { Checked } from "../core/problem.ts";
import type { Rules, Settings } from "../core/stack.ts";
import { code, didYouMean, plural, printable } from "../core/text.ts";
import { changeLine } from "../views/changes.ts";
import { countsTable } from "../views/table.ts";
import { printProblems, refuse } from "./problems.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const INTERRUPTED = 130;

interface LocalStack {
  id: string;
  path: string;
  settings: Settings;
  rules: Rules;
}

interface Row {
  id: string;
  counts: Counts | null;
  status: string;
  passed: boolean;
}

/** A stack goes by its id, or by its path from `here`, as a shell completes it. */
function select(all: readonly LocalStack[], typed: readonly string[], here: string): Checked<readonly LocalStack[]> {
  if (typed.length === 0) return { ok: true, value: all };
  const ids = all.map(({ id }) => id);
  const tidy = (name: string): string => posix.normalize(name).replace(/(?<=.)\/$/, "");
  const wanted = typed.map((name) => {
    const nearby = tidy(posix.join(here, name));
    return name === "" ? name : ids.includes(nearby) ? nearby : tidy(name);
  });
  const problems = wanted
    .filter((name) => !ids.includes(name))
    .map((name) => ({
      summary: `There is no stack ${code(name)}.`,
      remedy: `${didYouMean(name, ids)} \`planlock stacks\` lists them.`.trim(),
    }));
  return problems.length > 0
    ? { ok: false, problems }
    : { ok: true, value: all.filter(({ id }) => wanted.includes(id)) };
}

function judge({ id, rules }: LocalStack, { counts, unknownActions, hasChanges }: Plan): Row {
  const lost = lostResources(counts);
  const reasons = [
    ...(lost > rules.maxDestroy ? [`destroys ${lost}, and max_destroy is ${rules.maxDestroy}`] : []),
    ...unknownActions.map((word) => `unknown action ${code(word)}`),
  ];
  if (reasons.length > 0) return { id, counts, status: `blocked: ${reasons.join("; ")}`, passed: false };
  return { id, counts, status: hasChanges ? "planned" : "no changes", passed: true };
}

function secretVariables({ env, planEnv, secretVars }: Settings): string[] {
  return [...Object.keys({ ...env, ...planEnv }), ...Object.keys(secretVars).map((name) => `TF_VAR_${name}`)];
}

/** Undefined when it was interrupted. */
async function planStack(
  stack: LocalStack,
  place: Pick<DryRun, "host" | "root" | "files">,
  signal: AbortSignal,
): Promise<Row | undefined> {
  process.stdout.write(`Planning ${printable(stack.id)}\n`);
  const names = secretVariables(stack.settings).map(printable).join(", ");
  if (names !== "")
    process.stdout.write(`  A worker sets these from secrets; here your own environment does: ${names}\n`);
  let details = "";
  const planned = await dryRun({ ...place, stack, onErrorDetails: (text) => (details = text) }, signal).catch(
    (fault: unknown): Checked<Plan> => {
      if (fault instanceof PackageUnreachable) return { ok: false, problems: [fault.problem] };
      if (signal.aborted) return { ok: false, problems: [] };
      throw fault;
    },
  );
  if (signal.aborted) return undefined;
  if (!planned.ok) {
    // The user is already where those remedies send them.
    printProblems(
      planned.problems.map((problem) => ({ ...problem, remedy: problem.remedy.replace(DETAILS_HINT, "").trim() })),
    );
    if (details !== "") process.stderr.write(`\n${details.split(/\r?\n/).map(printable).join("\n")}\n\n`);
    return { id: stack.id, counts: null, status: "failed", passed: false };
  }
  const { listed, omitted } = planned.value.changes;
  for (const change of listed) process.stdout.write(`  ${changeLine(change)}\n`);
  if (omitted > 0) process.stdout.write(`  and ${plural(omitted, "more change")}\n`);
  return judge(stack, planned.value);
}

/** `planlock plan`. Gives the exit code: 1 when a stack fails or is blocked, and 130 when interrupted. */
export async function runPlan({ stacks, cwd }: { stacks: string[]; cwd: string }): Promise<number> {
  const operator = await readOperatorSettings(process.env.PLANLOCK_CONFIG?.trim() || undefined);
  if (!operator.ok) return refuse(operator.problems);
  const found = await localStacks(cwd);
  if (!found.ok) return refuse(found.problems);
  const selected = select(found.value.stacks, stacks, relative(found.value.root, await realpath(cwd)));
  if (!selected.ok) return refuse(selected.problems);
  if (selected.value.length === 0) {
    process.stdout.write("There are no stacks here.\n");
    return 0;
  }

  const host: Host = { kind: "laptop", environment: process.env, operator: operator.value };
  const stopping = new AbortController();
  const stop = (): void => {
    if (!stopping.signal.aborted) process.stderr.write("Stopping.\n");
    stopping.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  try {
    const rows: Row[] = [];
    for (const stack of selected.value) {
      const row = await planStack(stack, { host, root: found.value.root, files: found.value.files }, stopping.signal);
      if (row === undefined) return INTERRUPTED;
      rows.push(row);
    }
    process.stdout.write(`\n${countsTable(rows).trimEnd()}\n`);
    return rows.every(({ passed }) => passed) ? 0 : 1;
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
  }
}
