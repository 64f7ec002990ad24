import type { Checked, Problem } from "../../src/domain/text/problem.ts";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { versionLabel } from "../engines/binary.ts";
import { readLock } from "../providers/lock-file.ts";
import { applyOutcome } from "./commands/apply-outcome.ts";
import { Commands } from "./commands/commands.ts";
import { configurationStamp } from "./plan/configuration-stamp.ts";
import { INIT_REMEDY, PLAN_REMEDY } from "./errors/diagnostics.ts";
import type { Attempt, Driver, Fetching, PlanFile, PlanOptions, PreparedApply } from "./driver.ts";
import type { Site, Variables } from "./site.ts";
import { isHosted } from "./commands/hosted.ts";
import type { LiveOutputs } from "./state/outputs.ts";
import { withNeededRelease } from "./binary-choice/required-version.ts";
import { exitedWith, type Session } from "./commands/session.ts";
import { initialisedBackend } from "./state/state-location.ts";
import { summarisePlan } from "./plan/summary.ts";

function unless(problems: Problem[]): Checked<void> {
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: undefined };
}

/** Drives a plain OpenTofu or Terraform root module. */
export class RootModule implements Driver {
  readonly commands: Commands;
  readonly #session: Session;

  private constructor(commands: Commands) {
    this.commands = commands;
    this.#session = commands.session;
  }

  static async open(site: Site, signal: AbortSignal): Promise<Checked<RootModule>> {
    const commands = await Commands.open(site, signal);
    return commands.ok ? { ok: true, value: new RootModule(commands.value) } : commands;
  }

  get binaryVersion(): string {
    return versionLabel(this.commands.version);
  }

  init(fetching: Fetching, signal: AbortSignal): Promise<Checked<void>> {
    return fetching((access) => this.#fetch({ create: true }, signal, access));
  }

  async plan({ destroy }: PlanOptions, signal: AbortSignal): Promise<Checked<PlanFile>> {
    const selected = unless(await this.commands.selectWorkspace(signal));
    if (!selected.ok) return selected;
    const { paths, stackPath, settings } = this.#session.site;
    const given = [...settings.varFiles, ...(settings.backendFiles ?? [])];
    const stamp = (): Promise<string> => configurationStamp(paths.tree, stackPath, given);
    const reviewed = await stamp();
    const planned = await this.#session.run("plan", this.commands.planFlags(destroy), signal);
    if (!exitedWith(planned, 0, 2)) return { ok: false, problems: this.#session.explain(planned, PLAN_REMEDY) };
    const isRewritten = async (): Promise<boolean> => (await stamp()) !== reviewed;
    return { ok: true, value: { exitedWith2: exitedWith(planned, 2), mocked: [], isRewritten } };
  }

  async read(fetching: Fetching, signal: AbortSignal): Promise<Attempt<LiveOutputs>> {
    const fetched = await fetching((access) => this.#fetch({ create: false }, signal, access));
    if (fetched.ok) return this.commands.outputs(signal);
    // A hosted workspace that does not exist fails `init`, and has no outputs all the same.
    const { workspace } = this.commands;
    const names = workspace !== null && (await this.#isHosted()) ? await this.commands.workspaces(signal) : fetched;
    if (names.ok && !names.value.includes(workspace ?? "")) return this.commands.outputs(signal);
    return withNeededRelease(this.commands, fetched);
  }

  async workspaces(fetching: Fetching, signal: AbortSignal): Promise<Attempt<string[]>> {
    const reached = await fetching(async (access): Promise<Checked<string[] | undefined>> => {
      const initialised = await this.#init([], signal, access);
      // A `remote` backend is set up although `init`, with no workspace selected, has failed.
      if (initialised.ok || (await this.#isHosted())) return { ok: true, value: undefined };
      const offered = await this.commands.offeredWorkspaces(signal, access);
      return offered === undefined ? initialised : { ok: true, value: offered };
    });
    if (!reached.ok) return withNeededRelease(this.commands, reached);
    if (reached.value !== undefined) return { ok: true, value: reached.value };
    const usable = unless(await this.commands.checkState());
    return usable.ok ? this.commands.workspaces(signal) : usable;
  }

  /** Modules and the lock file are the bundle's, since fetching again could bring other code than was planned. */
  async prepareApply(keys: Keyring, signal: AbortSignal): Promise<Checked<PreparedApply>> {
    this.commands.useWorkspace();
    const initialised = await this.#init(["-get=false", "-lockfile=readonly"], signal);
    const usable = initialised.ok ? unless(await this.commands.checkState()) : initialised;
    if (!usable.ok) return usable;
    const shown = await this.commands.show(signal);
    if (!shown.ok) return shown;
    const session = this.#session;
    const variables = this.commands.applyVariables(shown.value);
    const apply: PreparedApply["apply"] = async (applySignal) =>
      applyOutcome(await session.run("apply", this.commands.applyFlags, applySignal, variables), session);
    const contents = summarisePlan(shown.value, keys, session.site.redactor);
    return { ok: true, value: { contents, workingPath: session.site.stackPath, apply } };
  }

  /**
   * Fetches modules and providers, and runs none of them. As on a laptop, `init` may complete the lock file: it keeps
   * each locked version, and refuses a package that fits none of the locked checksums.
   */
  async #fetch(workspace: { create: boolean }, signal: AbortSignal, access: Variables): Promise<Checked<void>> {
    const lock = (): Promise<string | null> => readLock(this.#session.site.paths.tree, this.#session.directory);
    const committed = await lock();
    let initialised = await this.#init([], signal, access);
    if (!initialised.ok && (await this.commands.enterHostedWorkspace(signal, workspace))) {
      initialised = await this.#init([], signal, access);
    }
    if (!initialised.ok) return initialised;
    const problems = await this.commands.checkState();
    return unless(problems.length > 0 ? problems : this.commands.checkLock(committed, await lock()));
  }

  async #isHosted(): Promise<boolean> {
    return isHosted(await initialisedBackend(this.#session));
  }

  async #init(flags: readonly string[], signal: AbortSignal, access: Variables = {}): Promise<Checked<void>> {
    const result = await this.#session.run("init", [...this.commands.initFlags, ...flags], signal, access);
    return unless(exitedWith(result, 0) ? [] : this.#session.explain(result, INIT_REMEDY));
  }
}
