import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { code, shorten } from "../../../domain/text/text.ts";
import { GitHubPaused, statusOf, GitHubLagging } from "../../github/client/failures.ts";
import { reasonOf } from "../finding.ts";
import type { AssumptionId } from "./assumptions.ts";

export interface Outcome {
  status: "passed" | "failed" | "unchecked";
  /** What GitHub did, in sentences. */
  seen: string;
}

/** GitHub did otherwise than Planlock assumes. */
export class Broken extends Error {}

/** Something stood in the way that says nothing about the assumption. */
export class NotTried extends Error {}

export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

/** An error as sentences. */
export function explain(error: unknown): string {
  if (error instanceof Broken || error instanceof NotTried || error instanceof GitHubPaused) return error.message;
  if (error instanceof GitHubLagging) return "Its GraphQL and REST APIs still disagree.";
  if (error instanceof z.ZodError) {
    const { path, message } = error.issues[0] ?? { path: [], message: "" };
    return `Planlock cannot read ${path.length === 0 ? "what GitHub sent" : code(path.join("."))}: ${message}.`;
  }
  const status = statusOf(error);
  return `${status === undefined ? "" : `The request ended with ${status}: `}${shorten(reasonOf(error), 300)}`;
}

/** For the `catch` of a step that only prepares a check. */
export function notTried(why: string): (error: unknown) => never {
  return (error) => {
    throw new NotTried(`${why} ${explain(error)}`);
  };
}

/** Records each assumption's outcome, and repeats requests for up to `waitMs`, as GitHub can be late or fail. */
export class Trial {
  readonly outcomes = new Map<AssumptionId, Outcome>();
  readonly #waitMs: number;
  readonly #signal: AbortSignal | undefined;

  constructor(waitMs: number, signal?: AbortSignal) {
    this.#waitMs = waitMs;
    this.#signal = signal;
  }

  /** `attempt` throws unless the assumption held, and may say what it saw. Resolves to whether it did. */
  async check(id: AssumptionId, attempt: () => Promise<string | void> | string | void): Promise<boolean> {
    this.#signal?.throwIfAborted();
    try {
      this.outcomes.set(id, { status: "passed", seen: (await attempt()) ?? "" });
      return true;
    } catch (error) {
      this.#signal?.throwIfAborted();
      const status = error instanceof NotTried || error instanceof GitHubPaused ? "unchecked" : "failed";
      this.outcomes.set(id, { status, seen: explain(error) });
      return false;
    }
  }

  /** For a step that only causes what is judged later. Unless it fails, it leaves no outcome. */
  async prepare(id: AssumptionId, step: () => Promise<void>): Promise<void> {
    if (await this.check(id, step)) this.outcomes.delete(id);
  }

  /** Reads until there is no complaint. The last complaint or error stands when the wait is over. */
  read<T>(look: () => Promise<T>, complaint: (value: T) => string | false = () => false): Promise<T> {
    return this.#repeat(1.25, look, complaint);
  }

  /** As `read`. Says how long after `since` the attempt that worked began: "at once", if it was the first. */
  async time<T>(since: number, look: () => Promise<T>, complaint?: (value: T) => string | false): Promise<string> {
    let [attempts, askedAt] = [0, since];
    await this.read(() => {
      [attempts, askedAt] = [attempts + 1, Date.now()];
      return look();
    }, complaint);
    return attempts === 1 ? "at once" : `after ${seconds(askedAt - since)}`;
  }

  /** As `read`, with few attempts: a write that seemed to fail may have landed, and each one notifies people. */
  write<T>(change: () => Promise<T>, complaint: (value: T) => string | false = () => false): Promise<T> {
    return this.#repeat(2, change, complaint);
  }

  /** GitHub's timestamps are whole seconds. */
  async nextSecond(): Promise<void> {
    await sleep(1050, undefined, { signal: this.#signal });
  }

  /** A request is never abandoned, so that nothing is created after the clean-up. */
  async #repeat<T>(growth: number, attempt: () => Promise<T>, complaint: (value: T) => string | false): Promise<T> {
    const deadline = Date.now() + this.#waitMs;
    for (let pauseMs = 200; ; pauseMs *= growth) {
      this.#signal?.throwIfAborted();
      const isLast = Date.now() >= deadline;
      try {
        const value = await attempt();
        const wrong = complaint(value);
        if (wrong === false) return value;
        if (isLast) throw new Broken(`After ${seconds(this.#waitMs)}, ${wrong}.`);
      } catch (error) {
        const isFinal = [Broken, NotTried, GitHubPaused].some((kind) => error instanceof kind);
        if (isLast || isFinal || statusOf(error) === 403) throw error;
      }
      await sleep(Math.max(0, Math.min(pauseMs, deadline - Date.now())), undefined, { signal: this.#signal });
    }
  }
}

/** The status that GitHub refuses a request with, if it does. An outage is no refusal, and is thrown. */
export async function refusalOf(request: Promise<unknown>, statuses: readonly number[]): Promise<number | undefined> {
  try {
    await request;
    return undefined;
  } catch (error) {
    const status = statusOf(error);
    if (status !== undefined && statuses.includes(status)) return status;
    throw error;
  }
}
