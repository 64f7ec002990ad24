import { realpath, rm } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { FAILURES } from "../../../src/engine/failure.ts";
import { prepareEnvironment } from "../../engines/environment.ts";
import type { Exit } from "../../engines/execute.ts";
import { DATA_PROBLEMS, openDataDirectory } from "../../run-directory/data-directory.ts";
import { asSeen, hasVersion1Layout, onDisk } from "../../run-directory/run-paths.ts";
import type { Access } from "../../run-directory/sandbox.ts";
import { resolveInside } from "../../run-directory/untrusted.ts";
import { RunLog } from "../../run-log.ts";
import { describeDiagnostic, type Diagnostic, problemsOf } from "../errors/diagnostics.ts";
import { withStackLocation } from "../errors/error-location.ts";
import type { Site, Variables } from "../site.ts";
import { emptyTranscript, outputFiles, readTranscript, type Transcript } from "./transcript.ts";

/** An interrupted apply ends only when its provider calls return, and killing it loses the state. */
export const APPLY_GRACE_MS = 30 * 60_000;
/** The other commands have nothing to lose. */
export const GRACE_MS = 20_000;

const ENGINE_REMEDY =
  "See what it said in the run log. Repair it, or change `engine` on the default branch, then comment `/plan`.";
const CRASH_REMEDY = "Check the worker's memory and its binary, then comment `/plan`.";

type Command = "version" | "init" | "workspace" | "plan" | "show" | "output" | "state" | "apply";

/** One program to run in the sandbox. */
export interface Program {
  /** Names its output files. Only `plan` may write the plan file, and `apply` gets longer to end. */
  command: Command | "terragrunt";
  /** For the log. */
  shown: string;
  /** Null is the binary. Any other program reaches the binary through the toolset's `standIn`. */
  file: string | null;
  args: readonly string[];
  directory: string;
  environment: Variables;
  /** For a command that must see nothing that the run wrote. Its `directory` is then Planlock's own. */
  reading?: Access["reading"];
  /** For one that is expected to fail: what it says is not logged. */
  isQuiet?: boolean;
}

export interface Result extends Transcript {
  command: Program["command"];
  exit: Exit;
  /** Where the files that its errors name were copied from, first match first. Default: they are the stack's own. */
  origins?: readonly string[];
}

export type Failed = ReturnType<typeof refusal>;

export function exitedWith({ exit }: Result, ...codes: number[]): boolean {
  return exit.kind === "exited" && codes.includes(exit.code);
}

function describeExit(exit: Exit): string {
  if (exit.kind === "exited") return `ended with exit code ${exit.code}`;
  if (exit.kind === "engine-failed") return `failed, because the engine ${FAILURES[exit.failure]}`;
  return exit.kind === "killed" ? "was killed" : "could not be launched";
}

/** Runs commands in one stack's directory, and logs each with what it said. */
export class Session {
  readonly site: Site;
  readonly environment: Variables;
  /** The errors of the last command that failed. */
  lastErrors: readonly Diagnostic[] = [];
  /** Where `run` starts each command. */
  directory: string;
  readonly #launched = new Set<Program["command"]>();
  #added: Record<string, string> = {};

  private constructor(site: Site, environment: Record<string, string>, start: string) {
    this.site = site;
    this.environment = environment;
    this.directory = join(site.paths.tree, start);
  }

  /** `start` is the directory of the first commands, from the repository root. */
  static async open(site: Site, start: string): Promise<Checked<Session>> {
    const { host, paths, settings, sandboxSession, tools } = site;
    const workingDirectory = resolveInside(paths.tree, join(paths.tree, start), "directory");
    if (workingDirectory === undefined) {
      const summary = `${code(start)} is not a directory of the repository.`;
      return refusal(summary, "Commit the stack's files there, rather than a link to them.");
    }
    const environment = await prepareEnvironment(host, paths, site.secrets, settings.envValues);
    // Only Terragrunt knows where a unit's binary runs, so its supervisor does this.
    if (tools.terragrunt === null && !hasVersion1Layout(paths)) {
      const fault = openDataDirectory({
        tree: await realpath(paths.tree),
        workingDirectory,
        chosen: environment.TF_DATA_DIR,
        providers: asSeen(paths, paths.providers),
        hasWorkspace: settings.workspace !== null,
        restored: sandboxSession.restored,
      });
      if (fault !== undefined) return { ok: false, problems: [DATA_PROBLEMS[fault]] };
    }
    return { ok: true, value: new Session(site, environment, start) };
  }

  /** Where the binary keeps its modules and its record of the backend. A run may have put a link on the way. */
  get dataDirectory(): string {
    const chosen = this.variables.TF_DATA_DIR;
    return resolve(this.directory, onDisk(this.site.paths, chosen || ".terraform"));
  }

  /** What `run` gives each command. */
  get variables(): Record<string, string> {
    return { ...this.environment, ...this.#added };
  }

  /** For every later call of `run`. */
  enter(directory: string, variables: Variables): void {
    this.directory = directory;
    this.#added = { ...variables };
  }

  /** For every later command, whatever a Terragrunt unit gave earlier ones. */
  replaceVariables(variables: Variables): void {
    Object.assign(this.environment, variables);
    for (const name of Object.keys(variables)) delete this.#added[name];
  }

  /** For every later call of `run`. The workspace must exist already. */
  useWorkspace(workspace: string): void {
    this.#added.TF_WORKSPACE = workspace;
  }

  /** Every call that Planlock itself makes of the binary. `extra` are variables for this command alone. */
  run(command: Command, flags: readonly string[], extra: Variables = {}, signal?: AbortSignal): Promise<Result> {
    const args = [command, ...flags];
    const masked = args.map((word) => word.replace(/^(-var=[^=]*=).*/s, "$1…"));
    const shown = `${basename(this.site.tools.binary)} ${masked.join(" ")}`;
    const environment = { ...this.variables, ...extra };
    return this.launch({ command, shown, file: null, args, directory: this.directory, environment }, signal);
  }

  async launch({ command, shown, file, directory, ...program }: Program, signal = this.site.signal): Promise<Result> {
    const { paths, tools, sandboxSession, log, redactor } = this.site;
    const { reading, isQuiet } = program;
    const files = outputFiles(paths, command);
    const seen = (text: string): string => asSeen(paths, text);
    log.write(`$ ${seen(shown)}`);
    // The directory is entered with the worker's rights, and an earlier command may have put a link in its place.
    if (reading === undefined && resolveInside(paths.tree, directory, "directory") === undefined) {
      const reason = "the stack's directory is gone";
      log.write(`${command} could not be launched: ${reason}`);
      return { command, exit: { kind: "not-launched", reason }, ...emptyTranscript() };
    }
    const orders = {
      args: program.args.map(seen),
      environment: Object.fromEntries(Object.entries(program.environment).map(([name, value]) => [name, seen(value)])),
      cwd: seen(directory),
      confinement: await sandboxSession.confine({ writesPlan: command === "plan", reading }),
      socket: paths.watchdogSocket,
      graceMs: command === "apply" ? APPLY_GRACE_MS : GRACE_MS,
      savesState: command === "apply",
      ...files,
    };
    // What an earlier command of this name left would be read as this one's.
    if (this.#launched.has(command)) await Promise.all(Object.values(files).map((path) => rm(path, { force: true })));
    this.#launched.add(command);
    const running = tools.execute(orders, file && seen(file), signal);
    // These commands print values, so only their errors are logged.
    const logged = ["show", "output", "state"].includes(command)
      ? [files.stderrFile]
      : [files.stdoutFile, files.stderrFile];
    // The command is waited for even if reading its output fails.
    const transcript = await readTranscript(logged, isQuiet ? new RunLog() : log, redactor, running).finally(
      () => running,
    );
    const exit = await running;
    const result = { command, exit, ...transcript };
    if (!isQuiet && !exitedWith(result, 0, ...(command === "plan" ? [2] : []))) {
      this.lastErrors = result.errors;
      log.write(`${command} ${describeExit(exit)}${exit.kind === "not-launched" ? `: ${exit.reason}` : "."}`);
    }
    return result;
  }

  /** Why a command failed: at least one problem, fit to publish. */
  explain({ command, exit, errors, plain, origins }: Result, remedy: string): Failed {
    const explained = errors.some(({ detail, snippet }) => detail !== "" || snippet);
    this.site.onErrorDetails?.(explained ? errors.map(describeDiagnostic).join("\n\n") : plain.trim());
    const summary = `${code(command)} ${describeExit(exit)}.`;
    if (exit.kind === "engine-failed") return refusal(summary, ENGINE_REMEDY);
    const located = errors.map((error) => withStackLocation(error, this.site, this.dataDirectory, origins));
    const problems = problemsOf(located, this.site, remedy);
    if (problems.length > 0) return { ok: false, problems };
    return refusal(summary, exit.kind === "exited" ? remedy : CRASH_REMEDY);
  }
}
