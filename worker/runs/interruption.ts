import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Problem } from "../../src/domain/text/problem.ts";

/** `draining` is the worker's first signal, and `halting` its second. `fetching` is a discovery's timeout. */
export type Cause = "cancelled" | "timeout" | "fetching" | "halting" | "draining" | "forgotten";

const AGAIN = "Comment `/plan` to plan again.";
const STOPPING: Problem = { summary: "The run was interrupted because its worker was stopping.", remedy: AGAIN };

const PROBLEMS: Record<Cause, Problem> = {
  cancelled: { summary: "The run was cancelled.", remedy: AGAIN },
  timeout: {
    summary: "The run was interrupted because it took longer than its `timeout`.",
    remedy: `See in the run log what was slow, or raise \`timeout\` in planlock.yml. ${AGAIN}`,
  },
  fetching: {
    summary: "The stacks were not found within 30 minutes, most of which went on fetching the repository.",
    remedy: `Ask an operator to check the worker's connection to GitHub. ${AGAIN}`,
  },
  halting: STOPPING,
  draining: STOPPING,
  forgotten: { summary: "The server no longer expected this attempt.", remedy: AGAIN },
};

/** Why a run should stop. Any cause stops a run, but a started apply goes on when it is `draining` or `forgotten`. */
export class Interruption {
  readonly #beforeStart = new AbortController();
  readonly #afterStart = new AbortController();
  readonly #halting = new AbortController();
  /** For everything but an apply that has started. */
  readonly signal: AbortSignal = this.#beforeStart.signal;
  readonly applySignal: AbortSignal = this.#afterStart.signal;
  readonly haltSignal: AbortSignal = this.#halting.signal;
  #cause: Cause | undefined;
  #applyCause: Cause | undefined;
  #limitProblem: Problem | undefined;

  interrupt(cause: Cause): void {
    this.#cause ??= cause;
    this.#beforeStart.abort();
    if (cause === "draining" || cause === "forgotten") return;
    this.#applyCause ??= cause;
    this.#afterStart.abort();
    if (cause === "halting") this.#halting.abort();
  }

  /** A command passed one of the run's limits. Another attempt would pass it again, so this cause is final. */
  stopAtLimit(problem: Problem): void {
    this.#limitProblem ??= problem;
    this.#beforeStart.abort();
    this.#afterStart.abort();
  }

  get limitProblem(): Problem | undefined {
    return this.#limitProblem;
  }

  /** How a run ends that `signal` stopped. */
  get outcome(): Outcome | undefined {
    if (this.#limitProblem !== undefined) return { kind: "failed", problems: [this.#limitProblem] };
    if (this.#cause === undefined) return undefined;
    const problem = PROBLEMS[this.#cause];
    const final = ["cancelled", "timeout", "fetching"].includes(this.#cause);
    return final ? { kind: "failed", problems: [problem] } : { kind: "retry", problem };
  }

  /** Why `applySignal` aborted. */
  get applyProblem(): Problem | undefined {
    return this.#limitProblem ?? (this.#applyCause && PROBLEMS[this.#applyCause]);
  }
}
