import { randomBytes } from "node:crypto";
import type { LocalStack } from "../../src/discovery/local/local.ts";
import type { Tree } from "../../src/discovery/git/tree.ts";
import { DownloadUnreachable } from "../downloads/failures.ts";
import { DETAILS_HINT } from "../drivers/errors/diagnostics.ts";
import type { Attempt, Plan } from "../drivers/driver.ts";
import type { LiveOutputs, OutputEffects } from "../drivers/state/outputs.ts";
import { dryRead, type DryRun, dryRun } from "../jobs/dry-run.ts";
import { sealEffects, type Sealing } from "../runs/sealed-outputs.ts";
import { PackageUnreachable } from "../packages/refusal.ts";
import { collect } from "../policy/collect.ts";
import { evaluate } from "../policy/evaluate.ts";
import { RunLog } from "../run-log.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import { printable } from "../../src/domain/text/text.ts";
import { printNotes, printProblems } from "../../src/cli/problems.ts";
import { NO_SANDBOX } from "../sandbox/none.ts";

type Place = Pick<DryRun, "host" | "root" | "files"> & { tree: Tree };

export function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

function printDetails(details: string): void {
  if (details !== "") process.stderr.write(`\n${details.split(/\r?\n/).map(printable).join("\n")}\n\n`);
}

function secretVariables({ env, planEnv, secretVars }: Settings): string[] {
  return [...Object.keys({ ...env, ...planEnv }), ...Object.keys(secretVars).map((name) => `TF_VAR_${name}`)];
}

/** A reading is a plan that changes nothing. */
function asEffects(live: LiveOutputs): OutputEffects {
  const present = Object.keys(live);
  const values = Object.fromEntries(Object.entries(live).map(([name, { json }]) => [name, json]));
  return { present, changed: [], sensitive: present.filter((name) => live[name]?.sensitive), values };
}

/** Runs stacks on copies of the working tree, and prints why one failed. It throws once the signal has aborted. */
export class Laptop {
  readonly #place: Place;
  readonly #signal: AbortSignal;
  readonly #readings = new Map<string, OutputEffects | undefined>();
  /** Sealing is where a worker refuses outputs that are too large to pass on. Its result is not needed. */
  readonly #sealing: Sealing = { keys: [randomBytes(32)], repositoryId: 0, redactor: new Redactor(), withheld: [] };

  constructor(place: Place, signal: AbortSignal) {
    this.#place = place;
    this.#signal = signal;
  }

  plan(stack: LocalStack, given: Readonly<Record<string, string>>): Promise<Attempt<Plan>> {
    return this.#attempt(
      stack,
      (run) => dryRun({ ...run, given }, this.#signal),
      ({ outputs }) => outputs,
    );
  }

  /** By the working tree's policies. */
  async judge({ rules: { policies } }: LocalStack, { json }: Plan): Promise<PolicyResult | null> {
    if (policies === null) return null;
    const { host, tree } = this.#place;
    const { keys, redactor } = this.#sealing;
    const site = { host, keys, redactor, sandbox: NO_SANDBOX, log: new RunLog(), onErrorDetails: printDetails };
    return evaluate(await collect(tree, policies.paths), json, site, this.#signal);
  }

  /** The live outputs, read at most once. Undefined when they cannot be. */
  async read(stack: LocalStack): Promise<OutputEffects | undefined> {
    if (!this.#readings.has(stack.state)) {
      say(`  Reading the ${stack.links.listsWorkspaces ? "workspaces" : "outputs"} of ${stack.id}`);
      const live = await this.#attempt(stack, (run) => dryRead(run, this.#signal), asEffects);
      const lacking = !live.ok && live.lacking !== undefined;
      this.#readings.set(stack.state, live.ok ? asEffects(live.value) : lacking ? asEffects({}) : undefined);
    }
    return this.#readings.get(stack.state);
  }

  async #attempt<T>(
    stack: LocalStack,
    work: (run: DryRun) => Promise<Attempt<T>>,
    effectsOf: (value: T) => OutputEffects,
  ): Promise<Attempt<T>> {
    const names = secretVariables(stack.settings).join(", ");
    if (names !== "") say(`  A worker sets these from secrets; here your own environment does: ${names}`);
    let details = "";
    const { problems, notes } = stack.tooling;
    printNotes(notes);
    const run: DryRun = {
      ...this.#place,
      stack,
      onErrorDetails: (text) => (details = text),
      onNotice: (line) => say(`  ${line}`),
    };
    const done: Attempt<T> =
      problems.length > 0
        ? { ok: false, problems }
        : await work(run).catch((fault: unknown): Attempt<T> => {
            if (fault instanceof PackageUnreachable || fault instanceof DownloadUnreachable)
              return { ok: false, problems: [fault.problem] };
            throw fault;
          });
    this.#signal.throwIfAborted();
    const sealed = done.ok ? sealEffects(effectsOf(done.value), stack.links, this.#sealing) : undefined;
    const result: Attempt<T> = sealed?.ok === false ? sealed : done;
    if (result.ok || result.lacking !== undefined) return result;
    // The user is already where those remedies send them.
    printProblems(
      result.problems.map((problem) => ({ ...problem, remedy: problem.remedy.replace(DETAILS_HINT, "").trim() })),
    );
    printDetails(details);
    return result;
  }
}
