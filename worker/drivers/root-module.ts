import { lstat } from "node:fs/promises";
import { join } from "node:path";
import type { Checked, Problem } from "../../src/core/problem.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import { versionLabel } from "../engines/binary.ts";
import { unlessMissing } from "../faults.ts";
import { LOCK_FILE } from "../workspace/lock-file.ts";
import { type ApplyOutcome, applyOutcome } from "./apply-outcome.ts";
import { Commands } from "./commands.ts";
import { configurationStamp, REWRITTEN } from "./configuration-stamp.ts";
import { INIT_REMEDY, PLAN_REMEDY, unlocked } from "./diagnostics.ts";
import type { Driver, Fetching, Plan, PlanOptions, Variables } from "./driver.ts";
import { ephemeralVariables, noteEphemeral } from "./ephemeral.ts";
import { type LiveOutputs, outputEffects } from "./outputs.ts";
import { exitedWith, type Session, type Site } from "./session.ts";
import { hasChanges, type PlanContents, summarisePlan } from "./summary.ts";

function unless(problems: Problem[]): Checked<void> {
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: undefined };
}

/** Drives a plain OpenTofu or Terraform root module. */
export class RootModule implements Driver {
  readonly #commands: Commands;
  readonly #session: Session;

  private constructor(commands: Commands) {
    this.#commands = commands;
    this.#session = commands.session;
  }

  static async open(site: Site, signal: AbortSignal): Promise<Checked<RootModule>> {
    const commands = await Commands.open(site, signal);
    return commands.ok ? { ok: true, value: new RootModule(commands.value) } : commands;
  }

  get binaryVersion(): string {
    return versionLabel(this.#commands.version);
  }

  get workingPath(): string {
    return this.#session.site.stackPath;
  }

  async plan({ destroy, keys, fetching }: PlanOptions, signal: AbortSignal): Promise<Checked<Plan>> {
    const fetched = await fetching((access) => this.#fetch(signal, access));
    if (!fetched.ok) return fetched;
    const selected = unless(await this.#commands.selectWorkspace(signal));
    if (!selected.ok) return selected;
    const { paths, stackPath, settings, redactor } = this.#session.site;
    const given = [...settings.varFiles, ...(settings.backendFiles ?? [])];
    const stamp = (): Promise<string> => configurationStamp(paths.tree, stackPath, given);
    const reviewed = await stamp();
    const planned = await this.#session.run("plan", this.#commands.planFlags(destroy), signal);
    if (!exitedWith(planned, 0, 2)) return { ok: false, problems: this.#session.explain(planned, PLAN_REMEDY) };
    const shown = await this.#commands.show(signal);
    if ((await stamp()) !== reviewed) return { ok: false, problems: [REWRITTEN] };
    if (!shown.ok) return shown;
    await noteEphemeral(paths, ephemeralVariables(shown.value, this.#commands.version));
    const contents = summarisePlan(shown.value, keys, redactor);
    const outputs = outputEffects(shown.value);
    return {
      ok: true,
      value: {
        ...contents,
        hasChanges: hasChanges(exitedWith(planned, 2), contents),
        outputs,
        mocked: [],
        json: shown.value.json,
      },
    };
  }

  async read(fetching: Fetching, signal: AbortSignal): Promise<Checked<LiveOutputs>> {
    const fetched = await fetching((access) => this.#fetch(signal, access));
    return fetched.ok ? this.#commands.outputs(signal) : fetched;
  }

  /** Modules are the bundle's, since fetching again could bring others. */
  async prepareApply(keys: Keyring, signal: AbortSignal): Promise<Checked<PlanContents>> {
    this.#commands.useWorkspace();
    const initialised = await this.#init(["-get=false", "-lockfile=readonly"], signal);
    if (!initialised.ok) return initialised;
    const shown = await this.#commands.show(signal);
    return shown.ok ? { ok: true, value: summarisePlan(shown.value, keys, this.#session.site.redactor) } : shown;
  }

  async apply(signal: AbortSignal): Promise<ApplyOutcome> {
    return applyOutcome(await this.#session.run("apply", this.#commands.applyFlags, signal), this.#session);
  }

  pullState(signal: AbortSignal): Promise<string | undefined> {
    return this.#commands.pullState(signal);
  }

  /** Fetches modules and providers, and runs none of them. */
  async #fetch(signal: AbortSignal, access: Variables): Promise<Checked<void>> {
    const { settings, stackPath } = this.#session.site;
    const locked = await this.#hasLockFile();
    const initialised = await this.#init(locked ? ["-lockfile=readonly"] : [], signal, access);
    // `init` writes a lock file exactly when the stack needs providers.
    if (!initialised.ok || locked || !settings.requireLockFile || !(await this.#hasLockFile())) return initialised;
    return { ok: false, problems: [unlocked(stackPath)] };
  }

  async #hasLockFile(): Promise<boolean> {
    return (await unlessMissing(lstat(join(this.#session.directory, LOCK_FILE)))) !== undefined;
  }

  async #init(flags: readonly string[], signal: AbortSignal, access: Variables = {}): Promise<Checked<void>> {
    const result = await this.#session.run("init", [...this.#commands.initFlags, ...flags], signal, access);
    return unless(
      exitedWith(result, 0) ? await this.#commands.checkState() : this.#session.explain(result, INIT_REMEDY),
    );
  }
}
