import { appendFile } from "node:fs/promises";
import type { EngineUsed } from "../../src/domain/stacks/engine.ts";
import { type Call, directEngine, type Program } from "../../src/engine/engine.ts";
import { DEFAULT_PATIENCE_MS, runCommand } from "../../src/engine/lifecycle.ts";
import type { Version } from "./binary.ts";
import { takeFailure } from "./bridge/failure-notes.ts";
import type { Choice } from "./choose-binary.ts";
import { execute, type Exit } from "./execute.ts";
import { callEngine, type LoadedEngine } from "./in-worker.ts";
import { withRelay } from "./bridge/relay-server.ts";
import type { WatchdogOrders } from "./watchdog/orders.ts";

export interface PreparedEngine {
  used: EngineUsed;
  /** A program that passes for the binary, and gives each call to the engine. */
  bridge: string;
  notes: string;
  /** Null for an rpc engine. */
  shared: (LoadedEngine & { relay: string }) | null;
}

const DIRECT: LoadedEngine = { engine: directEngine, meta: {}, patienceMs: DEFAULT_PATIENCE_MS };

/** The programs of one run. Every call of its binary goes through here, and so through its engine if it has one. */
export class Toolset {
  /** With an engine it may be a bare name, since the engine may run it elsewhere. */
  readonly binary: string;
  /** Its release, when that is known without asking it in this run. */
  readonly version: Version | undefined;
  readonly terragrunt: { file: string; version: string } | null;
  readonly choice: Choice;
  /** What the sandbox must show, beside the machine's software and the run's own directory. */
  readonly needs: readonly string[];
  readonly #prepared: PreparedEngine | null;

  constructor(
    programs: Pick<Toolset, "binary" | "version" | "terragrunt" | "choice" | "needs">,
    prepared: PreparedEngine | null,
  ) {
    this.binary = programs.binary;
    this.version = programs.version;
    this.terragrunt = programs.terragrunt;
    this.choice = programs.choice;
    this.needs = programs.needs;
    this.#prepared = prepared;
  }

  get engine(): EngineUsed | undefined {
    return this.#prepared?.used;
  }

  /** What Terragrunt must run in place of the binary, within `executeAround`. */
  get standIn(): string {
    return this.#prepared?.bridge ?? this.binary;
  }

  /** One call of the binary. */
  async execute(command: Omit<WatchdogOrders, "file">, signal: AbortSignal): Promise<Exit> {
    if (signal.aborted) return { kind: "not-launched", reason: "the run was interrupted" };
    const prepared = this.#prepared;
    if (prepared?.shared === null) return this.executeAround({ ...command, file: prepared.bridge }, signal);
    const { result, programs } = await callEngine(
      prepared?.shared ?? DIRECT,
      { ...command, file: this.binary },
      signal,
    );
    const abnormal = programs.find(({ kind }) => (prepared === null ? kind !== "exited" : kind === "killed"));
    if (abnormal !== undefined) return abnormal;
    if (typeof result === "number") return { kind: "exited", code: result };
    await appendFile(command.stderrFile, `${result.message}\n`);
    return { kind: "engine-failed", failure: result.failure };
  }

  /** Runs a program that calls `standIn`. If the engine failed in any call, the program's exit code counts for nothing. */
  async executeAround(orders: WatchdogOrders, signal: AbortSignal): Promise<Exit> {
    if (this.#prepared === null) return execute(orders, signal);
    const { shared, notes } = this.#prepared;
    const run = (): Promise<Exit> => execute(orders, signal);
    const exit = await (shared === null ? run() : withRelay(shared.relay, this.#answerWith(shared), run));
    const failure = await takeFailure(notes);
    return failure === undefined ? exit : { kind: "engine-failed", failure };
  }

  #answerWith({
    engine,
    meta,
    patienceMs,
  }: LoadedEngine): (place: Omit<Program, "command">, call: Call) => Promise<number> {
    return (place, call) =>
      runCommand(engine, { ...place, command: this.binary, meta: structuredClone(meta) }, call, patienceMs);
  }
}
