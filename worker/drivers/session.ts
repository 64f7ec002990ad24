import { basename, isAbsolute, join, relative } from "node:path";
import type { Checked, Problem } from "../../src/core/problem.ts";
import type { Settings } from "../../src/core/stack.ts";
import { code } from "../../src/core/text.ts";
import { findBinary } from "../engines/binary.ts";
import { type Host, prepareEnvironment } from "../engines/environment.ts";
import { execute, type Exit } from "../engines/execute.ts";
import type { RunLog } from "../run-log.ts";
import type { Enclosure } from "../sandbox/sandbox.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { RunPaths } from "../workspace/run-paths.ts";
import { resolveInside } from "../workspace/untrusted.ts";
import { describeDiagnostic, type Diagnostic, problemsOf } from "./diagnostics.ts";
import { outputFiles, readTranscript, type Transcript } from "./transcript.ts";

/** An interrupted apply ends only when its provider calls return, and killing it loses the state. */
export const APPLY_GRACE_MS = 30 * 60_000;
/** The other commands have nothing to lose. */
export const GRACE_MS = 20_000;

export interface Site {
  host: Host;
  paths: RunPaths;
  stackPath: string;
  settings: Settings;
  /** The JSON of each variable in `inputs`. */
  given: Readonly<Record<string, string>>;
  enclosure: Enclosure;
  /** Variables for every command. */
  secrets: Readonly<Record<string, string>>;
  redactor: Redactor;
  log: RunLog;
  /** Given each failed command's errors in full, values included. */
  onErrorDetails?: (details: string) => void;
}

type Command = "version" | "init" | "workspace" | "plan" | "show" | "output" | "apply";

export interface Result extends Transcript {
  command: Command;
  exit: Exit;
}

export function exitedWith({ exit }: Result, ...codes: number[]): boolean {
  return exit.kind === "exited" && codes.includes(exit.code);
}

function describeExit(exit: Exit): string {
  if (exit.kind === "exited") return `ended with exit code ${exit.code}`;
  return exit.kind === "killed" ? "was killed" : "could not be launched";
}

/** Runs commands in one stack's directory, and logs each with what it said. */
export class Session {
  readonly site: Site;
  readonly directory: string;
  readonly #binary: string;
  readonly #environment: Record<string, string>;

  private constructor(site: Site, binary: string, environment: Record<string, string>, start: string) {
    this.site = site;
    this.directory = join(site.paths.tree, start);
    this.#binary = binary;
    this.#environment = environment;
  }

  /** `start` is the directory of the first commands, from the repository root. */
  static async open(site: Site, start: string): Promise<Checked<Session>> {
    const { host, paths, settings } = site;
    if ((await resolveInside(paths.tree, join(paths.tree, start), "directory")) === undefined) {
      const summary = `${code(start)} is not a directory of the repository.`;
      return {
        ok: false,
        problems: [{ summary, remedy: "Commit the stack's files there, rather than a link to them." }],
      };
    }
    const binary = await findBinary(settings.binary, host.operator.binaries, host.environment.PATH ?? "");
    if (!binary.ok) return binary;
    return {
      ok: true,
      value: new Session(site, binary.value, await prepareEnvironment(host, paths, site.secrets), start),
    };
  }

  /** For every later command. The workspace must exist already. */
  useWorkspace(workspace: string): void {
    this.#environment.TF_WORKSPACE = workspace;
  }

  /** `extra` are variables for this command alone. */
  async run(
    command: Command,
    flags: readonly string[],
    signal: AbortSignal,
    extra: Readonly<Record<string, string>> = {},
  ): Promise<Result> {
    const { paths, enclosure, log, redactor } = this.site;
    const files = outputFiles(paths, command);
    const args = [command, ...flags];
    log.write(`$ ${basename(this.#binary)} ${args.join(" ")}`);
    // The directory is entered with the worker's rights, and an earlier command may have put a link in its place.
    if ((await resolveInside(paths.tree, this.directory, "directory")) === undefined) {
      const reason = "the stack's directory is gone";
      log.write(`${command} could not be launched: ${reason}`);
      return { command, exit: { kind: "not-launched", reason }, errors: [], outputs: {}, plain: "" };
    }
    const exit = await execute(
      {
        file: this.#binary,
        args,
        cwd: this.directory,
        environment: { ...this.#environment, ...extra },
        confinement: await enclosure.confine({ writesPlan: command === "plan" }),
        socket: paths.watchdogSocket,
        graceMs: command === "apply" ? APPLY_GRACE_MS : GRACE_MS,
        ...files,
      },
      signal,
    );
    // What these two print is values.
    const logged = ["show", "output"].includes(command) ? [files.stderrFile] : [files.stdoutFile, files.stderrFile];
    const result = { command, exit, ...(await readTranscript(logged, log, redactor)) };
    if (!exitedWith(result, 0, ...(command === "plan" ? [2] : []))) {
      log.write(`${command} ${describeExit(exit)}${exit.kind === "not-launched" ? `: ${exit.reason}` : "."}`);
    }
    return result;
  }

  /** Why a command failed: at least one problem, fit to publish. */
  explain({ command, exit, errors, plain }: Result, remedy: string): Problem[] {
    const explained = errors.some(({ detail, snippet }) => detail !== "" || snippet);
    this.site.onErrorDetails?.(explained ? errors.map(describeDiagnostic).join("\n\n") : plain.trim());
    const problems = problemsOf(
      errors.map((error) => this.#placed(error)),
      this.site.stackPath,
      remedy,
    );
    if (problems.length > 0) return problems;
    return [
      {
        summary: `${code(command)} ${describeExit(exit)}.`,
        remedy: exit.kind === "exited" ? remedy : "Check the worker's memory and its binary, then comment `/plan`.",
      },
    ];
  }

  /** With its file as seen from the stack's directory. */
  #placed(error: Diagnostic): Diagnostic {
    if (!error.range || !isAbsolute(error.range.filename)) return error;
    const filename = relative(join(this.site.paths.tree, this.site.stackPath), error.range.filename);
    return { ...error, range: { ...error.range, filename } };
  }
}
