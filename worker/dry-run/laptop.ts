import { randomBytes } from "node:crypto";
import type { LocalStack } from "../../src/discovery/local/local.ts";
import type { PlannedOutputs, SealedValues, StateOutputs } from "../../src/domain/layers/outputs.ts";
import type { Given } from "../../src/protocol/runs/messages.ts";
import type { Attempt, Plan } from "../drivers/driver.ts";
import { DETAILS_HINT } from "../drivers/errors/diagnostics.ts";
import { DRY_PLAN, DRY_READ, type LaptopContext } from "../jobs/dry-run.ts";
import type { Sealed, Sealing } from "../runs/sealed-outputs.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { Evaluated } from "../steps/policy.ts";
import type { Step } from "../steps/step.ts";
import type { Report } from "./events.ts";
import { type LaptopRun, runOnCopy } from "./run-on-copy.ts";

type Place = Pick<LaptopRun, "host" | "workingTree" | "signal">;

/** Plans and reads stacks as a worker does, and keeps what a server would. It throws once the signal has aborted. */
export class Laptop {
  /** The outputs that can be passed on, by their hash. */
  readonly values: SealedValues = {};
  readonly #place: Place;
  readonly #report: Report;
  readonly #outputs = new Map<string, StateOutputs | undefined>();
  readonly #sealing: Sealing = { keys: [randomBytes(32)], repositoryId: 0, redactor: new Redactor(), withheld: [] };

  constructor(place: Place, report: Report) {
    this.#place = place;
    this.#report = report;
  }

  /** `hashes` has the hash of the value of each variable in `inputs`. */
  plan(
    stack: LocalStack,
    hashes: Readonly<Record<string, string>>,
  ): Promise<Attempt<{ plan: Plan; sealed: Sealed<PlannedOutputs> } & Evaluated>> {
    const given = Object.entries(hashes).map(([name, hash]) => [name, { hash, sealed: this.values[hash] ?? "" }]);
    return this.#run(DRY_PLAN.run, stack, Object.fromEntries(given));
  }

  /** The live outputs, read at most once. Undefined when they cannot be. */
  async read(stack: LocalStack): Promise<StateOutputs | undefined> {
    if (!this.#outputs.has(stack.state)) {
      this.#report({ kind: "reading-outputs", stack });
      const read = await this.#run(DRY_READ.run, stack, {});
      // A unit whose own dependencies have no outputs was never applied.
      this.#outputs.set(stack.state, read.ok ? read.value.sealed.outputs : read.lacking && {});
    }
    return this.#outputs.get(stack.state);
  }

  async #run<Gives extends { sealed: { values: SealedValues } }>(
    list: Step<LaptopContext, Gives>,
    stack: LocalStack,
    given: Given,
  ): Promise<Attempt<Gives>> {
    this.#report({ kind: "running", stack });
    let details = "";
    const run: LaptopRun = {
      ...this.#place,
      stack,
      given,
      sealing: this.#sealing,
      onErrorDetails: (text) => (details = text),
      onNotice: (line) => this.#report({ kind: "notice", line }),
    };
    const unfit = stack.tooling.problems;
    const result: Attempt<Gives> = unfit.length > 0 ? { ok: false, problems: unfit } : await runOnCopy(list, run);
    this.#place.signal.throwIfAborted();
    if (result.ok) {
      Object.assign(this.values, result.value.sealed.values);
    } else if (result.lacking === undefined) {
      // The hint says to run `planlock plan`, which the user is doing.
      const problems = result.problems.map((each) => ({
        ...each,
        remedy: each.remedy.replace(DETAILS_HINT, "").trim(),
      }));
      this.#report({ kind: "run-failed", problems, details });
    }
    return result;
  }
}
