import { randomBytes } from "node:crypto";
import { Hono } from "hono";
import { isToken, type Keyring } from "../../../src/config/environment/keyring.ts";
import { serveOnLoopback } from "../../../src/demo/github/loopback.ts";
import type { Outcome } from "../../../src/domain/runs/outcome.ts";
import {
  type Job,
  Lease,
  type ModuleAccess,
  type Remote,
  Report,
  RUNS_PATH,
} from "../../../src/protocol/runs/messages.ts";

/** What the server will answer for one run, and what it has heard. */
export interface ServedRun {
  id: string;
  job: Job;
  heartbeat: "wanted" | "cancelled" | "forgotten";
  start: "started" | "dropped";
  /** Steps that get a 503. */
  failing: string[];
  modules?: ModuleAccess;
  beforeAnswer?: (step: string) => Promise<void>;
  requests: { step: string; lease: string }[];
  outcomes: Outcome[];
}

export function timesAsked(run: ServedRun, step: string): number {
  return run.requests.filter((request) => request.step === step).length;
}

export async function startProtocolServer(keys: Keyring, remote: Remote) {
  const runs = new Map<string, ServedRun>();
  const router = new Hono().post(`${RUNS_PATH}/:step`, async (context) => {
    const token = context.req.header("authorization")?.replace("Bearer ", "") ?? "";
    if (!isToken(keys, "worker-token", token)) return context.json({}, 401);
    const step = context.req.param("step");
    if (step === "hello") return context.json({});
    const body: unknown = await context.req.json();
    const { ticket, lease } = Lease.parse(body);
    const run = runs.get(ticket.runId)!;
    // A stalled job comes back, and its run belongs to the first lease.
    if ((run.requests[0]?.lease ?? lease) !== lease && step === "claim") return context.json({ kind: "dropped" });
    run.requests.push({ step, lease });
    await run.beforeAnswer?.(step);
    if (run.failing.includes(step)) return context.json({}, 503);
    if (step === "claim")
      return context.json({
        kind: "granted",
        job: { given: {}, ...run.job },
        remote,
        modules: run.modules ?? null,
        heartbeatMs: 50,
      });
    if (step === "heartbeat") return context.json({ kind: run.heartbeat });
    if (step === "start") return context.json({ kind: run.start });
    run.outcomes.push(Report.parse(body).outcome);
    return context.json({});
  });
  const server = await serveOnLoopback(router);
  return {
    url: server.url,
    stop: () => server.stop(),
    serve(job: Job, script: Partial<ServedRun>): ServedRun {
      const id = randomBytes(6).toString("hex");
      const answers = { heartbeat: "wanted", start: "started" } as const;
      const run: ServedRun = { id, job, ...answers, failing: [], requests: [], outcomes: [], ...script };
      runs.set(id, run);
      return run;
    },
  };
}
