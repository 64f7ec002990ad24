import { deserialize } from "node:v8";
import { GitUnreachable } from "../../src/discovery/git/git.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { problemFor } from "./limit-problems.ts";
import type { DiscoveryLimits, Task, Tasks } from "./messages.ts";
import { DiscoveryProcess } from "./process.ts";

const IDLE_MS = 60_000;
/** A process that has grown past this share of its memory is not used again, or the next task would pay for it. */
const REUSABLE_SHARE = 1 / 3;

/**
 * Reads repositories' files apart from the worker, whose heartbeats must go on whatever a pull request holds. Each task
 * has a process to itself, so one that passes a limit takes no other with it.
 */
export class DiscoveryProcesses {
  readonly #dataDir: string;
  readonly #limits: DiscoveryLimits;
  readonly #all = new Set<DiscoveryProcess>();
  /** The last one was used most recently, and is kept for the files that it has parsed. The others end after `IDLE_MS`. */
  #idle: { process: DiscoveryProcess; since: number }[] = [];

  constructor(dataDir: string, limits: DiscoveryLimits) {
    this.#dataDir = dataDir;
    this.#limits = limits;
  }

  /** A refusal is final: the same files would pass the same limit again. Throws `GitUnreachable`, or the signal's reason. */
  async run<Given extends Task>(
    task: Given,
    signal: AbortSignal,
    log: { write(text: string): void },
  ): Promise<Checked<Tasks[Given["kind"]]["output"]>> {
    signal.throwIfAborted();
    const process = this.#take();
    const result = await process.perform(task, signal);
    if (process.residentBytes > REUSABLE_SHARE * this.#limits.memoryBytes) process.stop();
    if (process.usable) this.#idle.push({ process, since: Date.now() });
    signal.throwIfAborted();

    if (result.kind === "done") return { ok: true, value: deserialize(result.output) };
    if (result.kind === "unreachable") throw new GitUnreachable(result.problem);
    if (result.kind === "fault") throw new Error(result.details);
    if (result.details !== "") log.write(result.details);
    return { ok: false, problems: [problemFor(result.limit, this.#limits)] };
  }

  /** Ends the processes that a busy moment left over. */
  prune(now: number): void {
    for (const { process, since } of this.#idle.slice(0, -1)) if (since < now - IDLE_MS) process.stop();
    this.#idle = this.#idle.filter(({ process }) => process.usable);
  }

  async close(): Promise<void> {
    for (const process of this.#all) process.stop();
    await Promise.all([...this.#all].map(({ ended }) => ended));
  }

  #take(): DiscoveryProcess {
    this.#idle = this.#idle.filter(({ process }) => process.usable);
    const warm = this.#idle.pop()?.process;
    if (warm !== undefined) return warm;
    const process = new DiscoveryProcess(this.#dataDir, this.#limits);
    this.#all.add(process);
    void process.ended.then(() => this.#all.delete(process));
    return process;
  }
}
