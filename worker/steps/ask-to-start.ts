import type { Outcome } from "../../src/domain/runs/outcome.ts";
import { retryDelayMs } from "../runs/run.ts";
import { pause } from "../waiting.ts";
import type { WorkerContext, WorkerStop } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Only `askToStart` gives this, so no list can apply without having asked. */
export type Started = { started: true };

/** The server may count the apply as started, and `apply-failed` is true either way. */
const NOT_STARTED: Outcome = {
  kind: "apply-failed",
  problems: [
    {
      summary: "The worker could not get the server's leave to start, so nothing was changed.",
      remedy: "Check the logs of the server and the worker, then comment `/plan`.",
    },
  ],
  erroredState: false,
};

/**
 * The server lets one lease start an apply, once. A request that got no answer may still have started it, so it is
 * repeated through any outage and through a drain. Only an answer or the worker's second signal ends the asking.
 */
export const askToStart: Step<WorkerContext, Started, WorkerStop> = async ({ run, services: { server, leaseMs } }) => {
  run.signal.throwIfAborted();
  const { haltSignal } = run.interruption;
  while (!haltSignal.aborted) {
    const answer = await server.start(run.lease, haltSignal);
    if (answer.kind === "refused" || (answer.kind === "answered" && answer.reply.kind === "too-late")) break;
    if (answer.kind === "answered")
      return answer.reply.kind === "started" ? give({ started: true }) : { ok: false, outcome: null };
    await pause(retryDelayMs(leaseMs), haltSignal);
  }
  return { ok: false, outcome: NOT_STARTED };
};
