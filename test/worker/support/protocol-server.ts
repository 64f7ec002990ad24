import { randomBytes } from "node:crypto";
import { Hono } from "hono";
import { pino } from "pino";
import { newWorkerToken } from "../../../src/config/environment/worker-token.ts";
import { serveOnLoopback } from "../../../src/demo/github/loopback.ts";
import type { Outcome } from "../../../src/domain/runs/outcome.ts";
import { BLOBS_PATH } from "../../../src/protocol/artifacts/blob-requests.ts";
import { denial } from "../../../src/protocol/runs/denials.ts";
import {
  type Job,
  Lease,
  type ModuleAccess,
  type Remote,
  Report,
  RUNS_PATH,
} from "../../../src/protocol/runs/messages.ts";
import { blobRoutes } from "../../../src/server/api/blobs.ts";
import type { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";

/** What the server will answer for one run, and what it has heard. */
export interface ServedRun {
  id: string;
  job: Job;
  heartbeat: "wanted" | "cancelled" | "forgotten";
  start: "started" | "dropped";
  /** Steps that get a 503. A kind of blob, such as `log`, stands for the requests about the run's own. */
  failing: string[];
  modules?: ModuleAccess;
  beforeAnswer?: (step: string) => Promise<void>;
  requests: { step: string; lease: string }[];
  outcomes: Outcome[];
}

export function timesAsked(run: ServedRun, step: string): number {
  return run.requests.filter((request) => request.step === step).length;
}

/** The steps are scripted. Blobs go through the real routes into a real database. */
export async function startProtocolServer(remote: Remote, blobs: DatabaseBlobs) {
  const runs = new Map<string, ServedRun>();
  const tokens = new Set<string>();
  const planOf = async ({ ticket }: Lease) => {
    const { id, job } = runs.get(ticket.runId)!;
    return job.kind === "apply" ? { applies: job.planId } : { makes: id };
  };
  const router = new Hono().use(async (context, next) => {
    const token = context.req.header("authorization")?.replace("Bearer ", "") ?? "";
    return tokens.has(token) ? next() : context.json(denial("unknown-token"), 401);
  });
  router.use(`${RUNS_PATH}${BLOBS_PATH}/:kind/:id`, async (context, next) => {
    const { kind, id } = context.req.param();
    return runs.get(id)?.failing.includes(kind) ? context.json({}, 503) : next();
  });
  router.route(RUNS_PATH + BLOBS_PATH, blobRoutes(blobs, planOf, pino({ enabled: false })));
  router.post(`${RUNS_PATH}/:step`, async (context) => {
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
        receipt: "scripted",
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
    /** Those that it accepts. */
    tokens,
    newToken(pool = "default") {
      const token = newWorkerToken(pool);
      tokens.add(token.text);
      return token;
    },
    serve(job: Job, script: Partial<ServedRun>): ServedRun {
      const id = randomBytes(6).toString("hex");
      const answers = { heartbeat: "wanted", start: "started" } as const;
      const run: ServedRun = { id, job, ...answers, failing: [], requests: [], outcomes: [], ...script };
      runs.set(id, run);
      return run;
    },
  };
}
