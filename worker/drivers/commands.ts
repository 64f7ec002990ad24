import { readFile, stat } from "node:fs/promises";
import type { Checked, Problem } from "../../src/core/problem.ts";
import { supports, type Version } from "../engines/binary.ts";
import { INIT_REMEDY, PLAN_REMEDY } from "./diagnostics.ts";
import { type InputFlags, writeInputs } from "./inputs.ts";
import { type LiveOutputs, parseOutputs } from "./outputs.ts";
import type { PlanJson } from "./plan-json.ts";
import { exitedWith, type Result, Session, type Site } from "./session.ts";
import { checkStateLocation } from "./state-location.ts";
import { readPlan } from "./summary.ts";
import { outputFiles } from "./transcript.ts";
import { versionOf } from "./version.ts";

export const MAX_JSON_BYTES = 256 * 1024 * 1024;

const WORKSPACE_REMEDY =
  "Check `workspace`, and that the backend supports workspaces. Creating one needs write access to the backend: " +
  "grant that, or create the workspace yourself.";

/** What both drivers ask of the binary, and the flags that a stack's settings give its commands. */
export class Commands {
  readonly session: Session;
  readonly version: Version;
  readonly #inputs: InputFlags;
  #hasBackend = false;
  #inWorkspace = false;

  private constructor(session: Session, version: Version, inputs: InputFlags) {
    this.session = session;
    this.version = version;
    this.#inputs = inputs;
  }

  static async open(site: Site, signal: AbortSignal, start = site.stackPath): Promise<Checked<Commands>> {
    const session = await Session.open(site, start);
    if (!session.ok) return session;
    const inputs = await writeInputs(site);
    if (!inputs.ok) return inputs;
    const version = await versionOf(session.value, signal);
    return version.ok ? { ok: true, value: new Commands(session.value, version.value, inputs.value) } : version;
  }

  get workspace(): string | null {
    const { workspace } = this.session.site.settings;
    return workspace === "default" ? null : workspace;
  }

  get initFlags(): string[] {
    const { backend, variables } = this.#inputs;
    return [supports(this.version, "jsonInit") ? "-json" : "-no-color", "-input=false", ...backend, ...variables];
  }

  planFlags(destroy: boolean): string[] {
    const flags = [
      "-json",
      "-input=false",
      "-lock=false",
      "-detailed-exitcode",
      `-out=${this.session.site.paths.plan}`,
    ];
    return [...flags, ...(destroy ? ["-destroy"] : []), ...this.#parallelism, ...this.#inputs.variables];
  }

  get applyFlags(): string[] {
    // A plan file leaves ephemeral variables out. The files are the plan's own, so the other values agree with it.
    const variables = supports(this.version, "ephemeralVariables") ? this.#inputs.variables : [];
    return ["-json", "-input=false", ...this.#parallelism, ...variables, this.session.site.paths.plan];
  }

  /** After `init`. */
  async checkState(): Promise<Problem[]> {
    const { paths, enclosure } = this.session.site;
    const problems = await checkStateLocation(paths, this.workspace, enclosure.sandboxed);
    this.#hasBackend = problems.length === 0;
    return problems;
  }

  async selectWorkspace(signal: AbortSignal): Promise<Problem[]> {
    if (this.workspace === null) return [];
    const flags = ["select", "-no-color", "-or-create", ...this.#earlyVariables, "--", this.workspace];
    const selected = await this.session.run("workspace", flags, signal);
    this.#inWorkspace = exitedWith(selected, 0);
    return this.#inWorkspace ? [] : this.session.explain(selected, WORKSPACE_REMEDY);
  }

  /** For an apply, whose workspace exists. */
  useWorkspace(): void {
    if (this.workspace !== null) this.session.useWorkspace(this.workspace);
    this.#inWorkspace = true;
  }

  async show(signal: AbortSignal): Promise<Checked<PlanJson & { json: string }>> {
    const flags = ["-json", "-no-color", ...this.#earlyVariables, this.session.site.paths.plan];
    const printed = await this.#printed(await this.session.run("show", flags, signal), PLAN_REMEDY);
    if (!printed.ok) return printed;
    const plan = readPlan(printed.value);
    return plan.ok ? { ok: true, value: { ...plan.value, json: printed.value } } : plan;
  }

  async outputs(signal: AbortSignal): Promise<Checked<LiveOutputs>> {
    const { session, workspace } = this;
    if (workspace !== null) {
      // Some backends create a workspace as soon as its state is asked for.
      const listing = await session.run("workspace", ["list", "-no-color", ...this.#earlyVariables], signal);
      const listed = await this.#printed(listing, WORKSPACE_REMEDY);
      if (!listed.ok) return listed;
      const names = listed.value.split("\n").map((line) => line.replace(/^[* ] /, ""));
      if (!names.includes(workspace)) return { ok: true, value: {} };
      session.useWorkspace(workspace);
    }
    const result = await session.run("output", ["-json", "-no-color", ...this.#earlyVariables], signal);
    const printed = await this.#printed(result, INIT_REMEDY);
    if (!printed.ok) return printed;
    const value = parseOutputs(printed.value);
    if (value !== undefined) return { ok: true, value };
    const summary = "The stack's outputs are in a form that this version of Planlock cannot read.";
    return { ok: false, problems: [{ summary, remedy: "Check that `output -json` prints nothing but JSON." }] };
  }

  /** Undefined unless the backend and the workspace are known to be the stack's. A state that does not exist is "". */
  async pullState(signal: AbortSignal): Promise<string | undefined> {
    if (!this.#hasBackend || !(this.workspace === null || this.#inWorkspace)) return undefined;
    const result = await this.session.run("state", ["pull", ...this.#earlyVariables], signal);
    const printed = exitedWith(result, 0) ? await this.#printed(result, INIT_REMEDY) : undefined;
    return printed?.ok ? printed.value : undefined;
  }

  get #parallelism(): string[] {
    const { parallelism } = this.session.site.settings;
    return parallelism === null ? [] : [`-parallelism=${parallelism}`];
  }

  get #earlyVariables(): string[] {
    return supports(this.version, "earlyVariables") ? this.#inputs.variables : [];
  }

  async #printed(result: Result, remedy: string): Promise<Checked<string>> {
    if (!exitedWith(result, 0)) return { ok: false, problems: this.session.explain(result, remedy) };
    const { stdoutFile } = outputFiles(this.session.site.paths, result.command);
    if ((await stat(stdoutFile)).size <= MAX_JSON_BYTES) return { ok: true, value: await readFile(stdoutFile, "utf8") };
    const subject = result.command === "show" ? "The plan's JSON form" : `What \`${result.command}\` printed`;
    const summary = `${subject} exceeds ${MAX_JSON_BYTES / 2 ** 20} MiB.`;
    return { ok: false, problems: [{ summary, remedy: "Split the stack into smaller ones." }] };
  }
}
