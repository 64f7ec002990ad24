import { deserialize } from "node:v8";
import type { Checked } from "../../src/domain/text/problem.ts";
import { GitUnreachable } from "../../src/discovery/git/git.ts";
import type { DiscoveryLimits, Task, Tasks } from "./messages.ts";
import { DiscoveryProcess } from "./process.ts";
import { refusalFor } from "./refusals.ts";

const SPARE_MS = 60_000;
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
  /** The latest is last. It is kept for what it has parsed, and the others only for a while. */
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
    const ending = await process.perform(task, signal);
    if (process.residentBytes > REUSABLE_SHARE * this.#limits.memoryBytes) process.dismiss();
    if (process.usable) this.#idle.push({ process, since: Date.now() });
    signal.throwIfAborted();

    if (ending.kind === "done") return { ok: true, value: deserialize(ending.output) };
    if (ending.kind === "unreachable") throw new GitUnreachable(ending.problem);
    if (ending.kind === "fault") throw new Error(ending.details);
    if (ending.details !== "") log.write(ending.details);
    return { ok: false, problems: [refusalFor(ending.excess, this.#limits)] };
  }

  /** Ends the processes that a busy moment left over. */
  prune(now: number): void {
    for (const { process, since } of this.#idle.slice(0, -1)) if (since < now - SPARE_MS) process.dismiss();
    this.#idle = this.#idle.filter(({ process }) => process.usable);
  }

  async close(): Promise<void> {
    for (const process of this.#all) process.dismiss();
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
