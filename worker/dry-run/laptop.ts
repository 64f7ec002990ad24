import { randomBytes } from "node:crypto";
import type { LocalStack } from "../../src/discovery/local/local.ts";
import { DETAILS_HINT } from "../drivers/errors/diagnostics.ts";
import type { Attempt, Plan } from "../drivers/driver.ts";
import type { LiveOutputs, OutputEffects } from "../drivers/state/outputs.ts";
import { DRY_PLAN, DRY_READ, type LaptopContext } from "../jobs/dry-run.ts";
import type { Evaluated } from "../steps/policy.ts";
import type { Step } from "../steps/step.ts";
import { type LaptopRun, runOnCopy } from "./run-on-copy.ts";
import type { Sealing } from "../runs/sealed-outputs.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import { printable } from "../../src/domain/text/text.ts";
import { printNotes, printProblems } from "../../src/cli/problems.ts";
import { NO_SANDBOX } from "../sandbox/none.ts";

type Place = Pick<LaptopRun, "host" | "workingTree">;

export function say(line: string): void {
  process.stdout.write(`${printable(line)}\n`);
}

export function printDetails(details: string): void {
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

  plan(stack: LocalStack, inputs: LaptopRun["inputs"]): Promise<Attempt<{ plan: Plan } & Evaluated>> {
    return this.#attempt(stack, inputs, DRY_PLAN.run);
  }

  /** The live outputs, read at most once. Undefined when they cannot be. */
  async read(stack: LocalStack): Promise<OutputEffects | undefined> {
    if (!this.#readings.has(stack.state)) {
      say(`  Reading the ${stack.links.listsWorkspaces ? "workspaces" : "outputs"} of ${stack.id}`);
      const live = await this.#attempt(stack, {}, DRY_READ.run);
      const lacking = !live.ok && live.lacking !== undefined;
      this.#readings.set(stack.state, live.ok ? asEffects(live.value.live) : lacking ? asEffects({}) : undefined);
    }
    return this.#readings.get(stack.state);
  }

  async #attempt<T>(stack: LocalStack, inputs: LaptopRun["inputs"], list: Step<LaptopContext, T>): Promise<Attempt<T>> {
    const names = secretVariables(stack.settings).join(", ");
    if (names !== "") say(`  A worker sets these from secrets; here your own environment does: ${names}`);
    let details = "";
    const { problems, notes } = stack.tooling;
    printNotes(notes);
    const run: LaptopRun = {
      ...this.#place,
      stack,
      inputs,
      signal: this.#signal,
      sealing: this.#sealing,
      onErrorDetails: (text) => (details = text),
      onNotice: (line) => say(`  ${line}`),
    };
    const result: Attempt<T> = problems.length > 0 ? { ok: false, problems } : await runOnCopy(list, run);
    this.#signal.throwIfAborted();
    if (result.ok || result.lacking !== undefined) return result;
    // The user is already where those remedies send them.
    printProblems(
      result.problems.map((problem) => ({ ...problem, remedy: problem.remedy.replace(DETAILS_HINT, "").trim() })),
    );
    printDetails(details);
    return result;
  }
}
