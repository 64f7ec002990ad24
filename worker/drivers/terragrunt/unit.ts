import type { Checked } from "../../../src/domain/text/problem.ts";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { versionLabel } from "../../engines/binary.ts";
import { Commands } from "../commands/commands.ts";
import type { Attempt, Driver, Fetching, PlanFile, PlanOptions, PreparedApply } from "../driver.ts";
import type { LiveOutputs } from "../state/outputs.ts";
import { withNeededRelease } from "../binary-choice/required-version.ts";
import type { Site } from "../site.ts";
import { prepareUnit } from "./apply.ts";
import { Launcher } from "./launcher.ts";
import { planUnit } from "./plan.ts";
import { listWorkspaces, readUnit } from "./read.ts";
import { UnitRun } from "./unit-run.ts";

/** Drives one Terragrunt unit. */
export class TerragruntUnit implements Driver {
  readonly #unitRun: UnitRun;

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

  /** Terragrunt runs `init` itself, in the same command as the plan. */
  async init(): Promise<Attempt<void>> {
    return { ok: true, value: undefined };
  }

  plan(options: PlanOptions, signal: AbortSignal): Promise<Attempt<PlanFile>> {
    return options.fetching((access) => planUnit(this.#unitRun, options, access, signal));
  }

  async read(fetching: Fetching, signal: AbortSignal): Promise<Attempt<LiveOutputs>> {
    const outputs = await readUnit(this.#unitRun, fetching, signal);
    return outputs.ok ? outputs : withNeededRelease(this.commands, outputs);
  }

  workspaces(fetching: Fetching, signal: AbortSignal): Promise<Attempt<string[]>> {
    return listWorkspaces(this.#unitRun, fetching, signal);
  }

  prepareApply(keys: Keyring, signal: AbortSignal): Promise<Attempt<PreparedApply>> {
    return prepareUnit(this.#unitRun, keys, signal);
  }
}
