import { lstat, readFile, stat } from "node:fs/promises";
import { join, posix } from "node:path";
import type { Checked, Problem } from "../../src/core/problem.ts";
import type { Keyring } from "../../src/protocol/keyring.ts";
import { parseVersion, supports, type Version, versionLabel } from "../engines/binary.ts";
import { unlessMissing } from "../faults.ts";
import { LOCK_FILE } from "../workspace/provider-cache.ts";
import { type ApplyOutcome, applyOutcome } from "./apply-outcome.ts";
import { configurationStamp } from "./configuration-stamp.ts";
import { LOCK_REMEDY } from "./diagnostics.ts";
import { ephemeralVariables } from "./ephemeral.ts";
import { type InputFlags, writeInputs } from "./inputs.ts";
import type { PlanJson } from "./plan-json.ts";
import { exitedWith, Session, type Site } from "./session.ts";
import { checkStateLocation } from "./state-location.ts";
import { type PlanContents, readPlan, summarisePlan } from "./summary.ts";
import { outputFiles } from "./transcript.ts";

export const MAX_PLAN_JSON_BYTES = 256 * 1024 * 1024;

export const DETAILS_HINT = "`planlock plan` shows the details on your own machine.";
const PLAN_REMEDY = `Fix the error. ${DETAILS_HINT}`;
const INIT_REMEDY = `Check the stack's files, backend, modules and providers. ${DETAILS_HINT}`;
const WORKSPACE_REMEDY =
  "Check `workspace`, and that the backend supports workspaces. Creating one needs write access to the backend: " +
  "grant that, or create the workspace yourself.";

const REWRITTEN: Problem = {
  summary:
    "The plan changed the stack's own configuration, variable files or lock file, so it is not of the code under review.",
  remedy: "Commit those files as they should be, rather than writing them while planning.",
};

export interface Plan extends PlanContents {
  hasChanges: boolean;
  /** The variables whose values the plan file leaves out. */
  ephemeral: string[];
}

/** Drives a plain OpenTofu or Terraform root module. One instance either plans or applies, never both. */
export class RootModule {
  readonly #session: Session;
  readonly #version: Version;
  readonly #inputs: InputFlags;

  private constructor(session: Session, version: Version, inputs: InputFlags) {
    this.#session = session;
    this.#version = version;
    this.#inputs = inputs;
  }

  static async open(site: Site, signal: AbortSignal): Promise<Checked<RootModule>> {
    const session = await Session.open(site);
    if (!session.ok) return session;
    const inputs = await writeInputs(site.paths, site.stackPath, site.settings);
    if (!inputs.ok) return inputs;
    const result = await session.value.run("version", [], signal);
    const version = parseVersion(result.plain);
    if (version !== undefined) return { ok: true, value: new RootModule(session.value, version, inputs.value) };
    const summary = "The stack's binary did not say which OpenTofu or Terraform release it is.";
    return {
      ok: false,
      problems: [{ summary, remedy: "Check that its `version` command works where the stack runs." }],
    };
  }

  get binaryVersion(): string {
    return versionLabel(this.#version);
  }

  /** Fetches modules and providers, and runs none of them. `access` are variables for this step alone. */
  async preparePlan(signal: AbortSignal, access: Readonly<Record<string, string>> = {}): Promise<Problem[]> {
    const { settings, stackPath } = this.#session.site;
    const locked = await this.#hasLockFile();
    const problems = await this.#init(locked ? ["-lockfile=readonly"] : [], signal, access);
    // `init` writes a lock file exactly when the stack needs providers.
    if (problems.length > 0 || locked || !settings.requireLockFile || !(await this.#hasLockFile())) return problems;
    const summary = "The stack needs providers and has no lock file, so nothing pins their versions.";
    const remedy = `${LOCK_REMEDY} Or set \`require_lock_file: false\` on the default branch.`;
    return [{ summary, remedy, file: posix.join(stackPath, LOCK_FILE) }];
  }

  /** After `preparePlan`. Leaves the plan file in the run's directory. */
  async plan(options: { destroy: boolean; keys: Keyring }, signal: AbortSignal): Promise<Checked<Plan>> {
    const unready = await this.#selectWorkspace(signal);
    if (unready.length > 0) return { ok: false, problems: unready };
    const { paths, stackPath, settings, redactor } = this.#session.site;
    const stamp = (): Promise<string> => configurationStamp(paths.tree, stackPath, settings.varFiles);
    const reviewed = await stamp();
    const flags = ["-json", "-input=false", "-lock=false", "-detailed-exitcode", `-out=${paths.plan}`];
    if (options.destroy) flags.push("-destroy");
    const planned = await this.#session.run(
      "plan",
      [...flags, ...this.#parallelism, ...this.#inputs.variables],
      signal,
    );
    if (!exitedWith(planned, 0, 2)) return { ok: false, problems: this.#session.explain(planned, PLAN_REMEDY) };
    const shown = await this.#show(signal);
    if ((await stamp()) !== reviewed) return { ok: false, problems: [REWRITTEN] };
    if (!shown.ok) return shown;
    const contents = summarisePlan(shown.value, options.keys, redactor);
    const ephemeral = supports(this.#version, "ephemeralVariables")
      ? ephemeralVariables(shown.value, this.#version.product)
      : [];
    return { ok: true, value: { ...contents, hasChanges: exitedWith(planned, 2), ephemeral } };
  }

  /** After `prepareApply`: what the plan file says that it will do. */
  async inspectPlan(keys: Keyring, signal: AbortSignal): Promise<Checked<PlanContents>> {
    const shown = await this.#show(signal);
    return shown.ok ? { ok: true, value: summarisePlan(shown.value, keys, this.#session.site.redactor) } : shown;
  }

  /** Everything short of the apply itself. Modules are the bundle's, since fetching again could bring others. */
  async prepareApply(signal: AbortSignal): Promise<Problem[]> {
    if (this.#workspace !== null) this.#session.useWorkspace(this.#workspace);
    return this.#init(["-get=false", "-lockfile=readonly"], signal);
  }

  async apply(signal: AbortSignal): Promise<ApplyOutcome> {
    // A plan file leaves ephemeral variables out. The files are the plan's own, so the other values agree with it.
    const variables = supports(this.#version, "ephemeralVariables") ? this.#inputs.variables : [];
    const flags = ["-json", "-input=false", ...this.#parallelism, ...variables, this.#session.site.paths.plan];
    return applyOutcome(await this.#session.run("apply", flags, signal), this.#session);
  }

  get #workspace(): string | null {
    const { workspace } = this.#session.site.settings;
    return workspace === "default" ? null : workspace;
  }

  get #parallelism(): string[] {
    const { parallelism } = this.#session.site.settings;
    return parallelism === null ? [] : [`-parallelism=${parallelism}`];
  }

  get #earlyVariables(): string[] {
    return supports(this.#version, "earlyVariables") ? this.#inputs.variables : [];
  }

  async #hasLockFile(): Promise<boolean> {
    return (await unlessMissing(lstat(join(this.#session.directory, LOCK_FILE)))) !== undefined;
  }

  async #init(
    flags: readonly string[],
    signal: AbortSignal,
    extra: Readonly<Record<string, string>> = {},
  ): Promise<Problem[]> {
    const format = supports(this.#version, "jsonInit") ? "-json" : "-no-color";
    const { backend, variables } = this.#inputs;
    const result = await this.#session.run(
      "init",
      [format, "-input=false", ...flags, ...backend, ...variables],
      signal,
      extra,
    );
    if (!exitedWith(result, 0)) return this.#session.explain(result, INIT_REMEDY);
    const { paths, enclosure } = this.#session.site;
    return checkStateLocation(paths, this.#workspace, enclosure.sandboxed);
  }

  async #selectWorkspace(signal: AbortSignal): Promise<Problem[]> {
    if (this.#workspace === null) return [];
    const flags = ["select", "-no-color", "-or-create", ...this.#earlyVariables, "--", this.#workspace];
    const selected = await this.#session.run("workspace", flags, signal);
    return exitedWith(selected, 0) ? [] : this.#session.explain(selected, WORKSPACE_REMEDY);
  }

  async #show(signal: AbortSignal): Promise<Checked<PlanJson>> {
    const { paths } = this.#session.site;
    const shown = await this.#session.run("show", ["-json", "-no-color", ...this.#earlyVariables, paths.plan], signal);
    if (!exitedWith(shown, 0)) return { ok: false, problems: this.#session.explain(shown, PLAN_REMEDY) };
    const { stdoutFile } = outputFiles(paths, "show");
    if ((await stat(stdoutFile)).size > MAX_PLAN_JSON_BYTES) {
      const summary = `The plan's JSON form exceeds ${MAX_PLAN_JSON_BYTES / 2 ** 20} MiB.`;
      return { ok: false, problems: [{ summary, remedy: "Split the stack into smaller ones." }] };
    }
    return readPlan(await readFile(stdoutFile, "utf8"));
  }
}
