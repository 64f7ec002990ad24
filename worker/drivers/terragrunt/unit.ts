import type { Checked } from "../../../src/domain/text/problem.ts";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { versionLabel } from "../../engines/binary.ts";
import type { ApplyOutcome } from "../commands/apply-outcome.ts";
import { Commands } from "../commands/commands.ts";
import type { Attempt, Driver, Fetching, Plan, PlanOptions } from "../driver.ts";
import type { LiveOutputs } from "../state/outputs.ts";
import { withNeededRelease } from "../binary-choice/required-version.ts";
import { withRightBinary } from "../binary-choice/right-binary.ts";
import type { Site } from "../site.ts";
import type { PlanContents } from "../plan/summary.ts";
import { applyUnit, prepareUnit, type Prepared } from "./apply.ts";
import { Launcher } from "./launcher.ts";
import { planUnit } from "./plan.ts";
import { listWorkspaces, readUnit } from "./read.ts";
import { UnitRun } from "./unit-run.ts";

/** Drives one Terragrunt unit. */
export class TerragruntUnit implements Driver {
  readonly #unitRun: UnitRun;
  #prepared: Prepared | undefined;

  private constructor(unitRun: UnitRun) {
    this.#unitRun = unitRun;
  }

  static async open(site: Site, generatedBy: string | null, signal: AbortSignal): Promise<Checked<TerragruntUnit>> {
    // A generated unit has no directory yet.
    const commands = await Commands.open(site, signal, generatedBy === null ? site.stackPath : ".");
    if (!commands.ok) return commands;
    const launcher = await Launcher.open(commands.value);
    return { ok: true, value: new TerragruntUnit(new UnitRun(commands.value, launcher, generatedBy)) };
  }

  get commands(): Commands {
    return this.#unitRun.commands;
  }

  get binaryVersion(): string {
    const { commands, launcher } = this.#unitRun;
    return `${versionLabel(commands.version)} and terragrunt ${launcher.version}`;
  }

  get workingPath(): string {
    const { launcher, site } = this.#unitRun;
    return this.#prepared === undefined ? site.stackPath : launcher.pathOf(this.#prepared.task.directory);
  }

  async plan(options: PlanOptions, signal: AbortSignal): Promise<Attempt<Plan>> {
    return withRightBinary(this.commands, await planUnit(this.#unitRun, options, signal), signal);
  }

  async read(fetching: Fetching, signal: AbortSignal): Promise<Attempt<LiveOutputs>> {
    const outputs = await readUnit(this.#unitRun, fetching, signal);
    return outputs.ok ? outputs : withNeededRelease(this.commands, outputs);
  }

  workspaces(fetching: Fetching, signal: AbortSignal): Promise<Attempt<string[]>> {
    return listWorkspaces(this.#unitRun, fetching, signal);
  }

  async prepareApply(keys: Keyring, signal: AbortSignal): Promise<Attempt<PlanContents>> {
    const prepared = await prepareUnit(this.#unitRun, keys, signal);
    if (!prepared.ok) return prepared;
    this.#prepared = prepared.value;
    return { ok: true, value: prepared.value.contents };
  }

  apply(signal: AbortSignal): Promise<ApplyOutcome> {
    if (this.#prepared === undefined) throw new Error("The apply was not prepared.");
    return applyUnit(this.#unitRun, this.#prepared, signal);
  }

  pullState(signal: AbortSignal): Promise<string | undefined> {
    return this.#unitRun.commands.pullState(signal);
  }
}
