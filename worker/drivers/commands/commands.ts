import { readFile, stat } from "node:fs/promises";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { supports, type Version } from "../../engines/binary.ts";
import { readPlainFile } from "../../run-directory/untrusted.ts";
import { INIT_REMEDY, PLAN_REMEDY } from "../errors/diagnostics.ts";
import type { PlanJson } from "../plan/plan-json.ts";
import { readPlan } from "../plan/summary.ts";
import type { Site, Variables } from "../site.ts";
import { type LiveOutputs, parseOutputs } from "../state/outputs.ts";
import { type Backend, checkStateLocation, initialisedBackend } from "../state/state-location.ts";
import { isHosted, LACKS_WORKSPACE, LOCAL_ONLY_PARALLELISM, workspacesInPrompt } from "./hosted.ts";
import { asEnvironment, type InputFlags, writeInputs } from "./inputs.ts";
import { exitedWith, type Failed, type Result, Session } from "./session.ts";
import { outputFiles } from "./transcript.ts";
import { versionOf } from "./version.ts";

export const MAX_JSON_BYTES = 256 * 1024 * 1024;

const MAX_PROMPT_BYTES = 4 * 1024 * 1024;

const WORKSPACE_REMEDY =
  "Check `workspace`, and that the backend supports workspaces. Creating one needs write access to the backend, " +
  "which a plan should not have: create it yourself, with `workspace new`.";

/** What both drivers ask of the binary, and the flags that a stack's settings give its commands. */
export class Commands {
  readonly session: Session;
  readonly version: Version;
  /** Null for `default`. */
  readonly workspace: string | null;
  isInWorkspace = false;
  /** The `-var` and `-var-file` flags that a Terragrunt unit gave its plan, for the commands that follow it. */
  unitVariables: readonly string[] = [];
  /** What `init` set up, once `checkState` has accepted it. */
  backend: Backend | undefined;
  readonly #inputs: InputFlags;
  #lacksWorkspace = false;

  private constructor(session: Session, version: Version, inputs: InputFlags) {
    this.session = session;
    this.version = version;
    const { workspace } = session.site.settings;
    this.workspace = workspace === "default" ? null : workspace;
    this.#inputs = inputs;
  }

  static async open(site: Site, start: string): Promise<Checked<Commands>> {
    const session = await Session.open(site, start);
    if (!session.ok) return session;
    const inputs = await writeInputs(site);
    if (!inputs.ok) return inputs;
    const version = await versionOf(session.value);
    return version.ok ? { ok: true, value: new Commands(session.value, version.value, inputs.value) } : version;
  }

  get isHosted(): boolean {
    return isHosted(this.backend);
  }

  get initFlags(): string[] {
    const { backend, variables } = this.#inputs;
    return [supports(this.version, "jsonInit") ? "-json" : "-no-color", "-input=false", ...backend, ...variables];
  }

  planFlags(destroy: boolean): string[] {
    const { paths, settings } = this.session.site;
    const flags = ["-json", "-input=false", "-lock=false", "-detailed-exitcode", `-out=${paths.plan}`];
    const isDefault = (settings.parallelism ?? 10) === 10;
    const parallelism = this.isHosted && isDefault ? [LOCAL_ONLY_PARALLELISM] : this.#parallelism;
    return [...flags, ...(destroy ? ["-destroy"] : []), ...parallelism, ...this.#inputs.variables];
  }

  /** For a `show` in the stack's own directory. */
  get showFlags(): string[] {
    return ["-json", "-no-color", ...this.#variables("earlyVariables"), this.session.site.paths.plan];
  }

  get applyFlags(): string[] {
    // A plan file leaves ephemeral variables out. The files are the plan's own, so the other values agree with it.
    const variables = supports(this.version, "ephemeralVariables") ? this.#inputs.variables : [];
    return ["-json", "-input=false", ...this.#parallelism, ...variables, this.session.site.paths.plan];
  }

  /** OpenTofu 1.8 to 1.10 need variables to decrypt a plan, and refuse `-var-file` beside one. */
  applyVariables(plan: PlanJson): Variables {
    const needed = supports(this.version, "backendVariables") && !supports(this.version, "ephemeralVariables");
    return needed ? asEnvironment(plan.variables) : {};
  }

  /** After `init`. */
  async checkState(): Promise<Failed | undefined> {
    const { paths, sandboxSession } = this.session.site;
    const backend = await initialisedBackend(this.session);
    const problems = await checkStateLocation(backend, paths, this.workspace, sandboxSession.sandboxed);
    this.backend = problems.length === 0 ? backend : undefined;
    return problems.length === 0 ? undefined : { ok: false, problems };
  }

  /**
   * After a failed `init`. With `tags` or a `prefix` there is no `default` workspace, so `init` fails until another is
   * selected. True when one now is, and `init` is worth running again.
   */
  async enterHostedWorkspace({ create }: { create: boolean }): Promise<boolean> {
    if (this.workspace === null || this.isInWorkspace) return false;
    if (isHosted(await initialisedBackend(this.session))) {
      return exitedWith(await this.#select(this.workspace, create), 0);
    }
    // A `cloud` block is not even set up by then, so only the environment can name its workspace.
    if (!this.session.lastErrors.some(({ summary }) => LACKS_WORKSPACE.test(summary))) return false;
    this.useWorkspace();
    return true;
  }

  async selectWorkspace(): Promise<Failed | undefined> {
    if (this.workspace === null || this.isInWorkspace) return undefined;
    const selected = await this.#select(this.workspace, true);
    return this.isInWorkspace ? undefined : this.session.explain(selected, WORKSPACE_REMEDY);
  }

  /** For a workspace that exists. */
  useWorkspace(): void {
    if (this.workspace !== null) this.session.useWorkspace(this.workspace);
    this.isInWorkspace = true;
  }

  /** What a `show` printed. */
  async planIn(shown: Result): Promise<Checked<PlanJson & { json: string }>> {
    const printed = await this.#printed(shown, PLAN_REMEDY);
    if (!printed.ok) return printed;
    const plan = readPlan(printed.value);
    return plan.ok ? { ok: true, value: { ...plan.value, json: printed.value } } : plan;
  }

  /** After `init`. It creates none. */
  async workspaces(): Promise<Checked<string[]>> {
    const flags = ["list", "-no-color", ...this.#variables("backendVariables")];
    const listed = await this.#printed(await this.session.run("workspace", flags), WORKSPACE_REMEDY);
    if (!listed.ok) return listed;
    return { ok: true, value: listed.value.split("\n").flatMap((line) => /^[* ] (\S+)$/.exec(line)?.[1] ?? []) };
  }

  /**
   * After a failed `init`. A `cloud` block with `tags` is not set up until a workspace is selected, so `workspace list`
   * cannot run. `init` names them all when it may ask for one, and with no input it then stops and creates none.
   */
  async offeredWorkspaces(access: Variables): Promise<string[] | undefined> {
    const flags = ["-no-color", "-input=true", ...this.#inputs.backend, ...this.#inputs.variables];
    await this.session.run("init", flags, { ...access, TF_INPUT: "1" });
    const printed = await readPlainFile(outputFiles(this.session.site.paths, "init").stdoutFile, MAX_PROMPT_BYTES);
    return workspacesInPrompt(printed?.toString() ?? "");
  }

  async outputs(): Promise<Checked<LiveOutputs>> {
    const { session, workspace } = this;
    if (workspace !== null) {
      // Some backends create a workspace as soon as its state is asked for.
      const names = await this.workspaces();
      if (!names.ok) return names;
      this.#lacksWorkspace = !names.value.includes(workspace);
      if (this.#lacksWorkspace) return { ok: true, value: {} };
      this.useWorkspace();
    }
    const result = await session.run("output", ["-json", "-no-color", ...this.#variables("backendVariables")]);
    const printed = await this.#printed(result, INIT_REMEDY);
    if (!printed.ok) return printed;
    const value = parseOutputs(printed.value);
    if (value !== undefined) return { ok: true, value };
    const summary = "The stack's outputs are in a form that this version of Planlock cannot read.";
    return refusal(summary, "Check that `output -json` prints nothing but JSON.");
  }

  /** Undefined unless the backend and the workspace are known to be the stack's. A state that does not exist is "". */
  async pullState(signal?: AbortSignal): Promise<string | undefined> {
    if (this.#lacksWorkspace) return "";
    if (this.backend === undefined || !(this.workspace === null || this.isInWorkspace)) return undefined;
    const result = await this.session.run("state", ["pull", ...this.#variables("earlyVariables")], {}, signal);
    const printed = exitedWith(result, 0) ? await this.#printed(result, INIT_REMEDY) : undefined;
    return printed?.ok ? printed.value : undefined;
  }

  get #parallelism(): string[] {
    const { parallelism } = this.session.site.settings;
    return parallelism === null ? [] : [`-parallelism=${parallelism}`];
  }

  #variables(feature: "earlyVariables" | "backendVariables"): string[] {
    return supports(this.version, feature) ? [...this.unitVariables, ...this.#inputs.variables] : [];
  }

  async #select(workspace: string, create: boolean): Promise<Result> {
    const flags = ["select", "-no-color", ...(create ? ["-or-create"] : []), ...this.#variables("backendVariables")];
    const selected = await this.session.run("workspace", [...flags, "--", workspace]);
    this.isInWorkspace = exitedWith(selected, 0);
    return selected;
  }

  async #printed(result: Result, remedy: string): Promise<Checked<string>> {
    if (!exitedWith(result, 0)) return this.session.explain(result, remedy);
    const { stdoutFile } = outputFiles(this.session.site.paths, result.command);
    if ((await stat(stdoutFile)).size <= MAX_JSON_BYTES) return { ok: true, value: await readFile(stdoutFile, "utf8") };
    const subject = result.command === "show" ? "The plan's JSON form" : `What \`${result.command}\` printed`;
    const summary = `${subject} exceeds ${MAX_JSON_BYTES / 2 ** 20} MiB.`;
    return refusal(summary, "Split the stack into smaller ones.");
  }
}
