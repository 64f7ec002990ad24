export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type LogLevel = "debug" | "info" | "warn" | "error";

/** What `init` and `shutdown` are told. */
export interface EngineRequest {
  /** The engine's own settings, from planlock.yml or terragrunt.hcl. */
  meta: Readonly<Record<string, Json>>;
  workingDir: string;
  /** The binary's whole environment, the stack's secrets included. */
  env: Readonly<Record<string, string>>;
}

export interface Program extends Omit<EngineRequest, "meta"> {
  /** An absolute path, or a name on the `PATH` of `env`. */
  command: string;
  args: readonly string[];
}

/** `command` is the binary that would have run without an engine. */
export interface RunRequest extends EngineRequest, Program {}

/** An engine's way back to whoever called it. */
export interface Call {
  /** Aborts when the run is interrupted. Interrupt the binary once, and wait for it: a second time loses state. */
  signal: AbortSignal;
  /** These two never reject. Awaiting them keeps a fast writer from outrunning its reader. */
  stdout(text: string): Promise<void>;
  stderr(text: string): Promise<void>;
  log(level: LogLevel, text: string): void;
  /**
   * Runs a program where the binary would have run, passes on its output and the interrupt, and gives its exit code.
   * It rejects when the program cannot start or is killed.
   */
  exec(program: Program): Promise<number>;
}

/** Decides how `tofu` or `terraform` is run. A method fails by throwing. */
export interface Engine {
  init?(request: EngineRequest, call: Call): Promise<void> | void;
  /** Gives the binary's exit code. Throw when that is not known. */
  run(request: RunRequest, call: Call): Promise<number>;
  shutdown?(request: EngineRequest, call: Call): Promise<void> | void;
}

/** What a stack without an `engine` has. */
export const directEngine: Engine = { run: (request, call) => call.exec(request) };
