import { randomBytes } from "node:crypto";
import { Hono } from "hono";
import type { Redis } from "ioredis";
import { pino } from "pino";
import type { Keyring } from "../../../src/config/environment/keyring.ts";
import { newWorkerToken, parseWorkerToken } from "../../../src/config/environment/worker-token.ts";
import { DEFAULT_RETENTION } from "../../../src/config/operator/retention.ts";
import { serveOnLoopback } from "../../../src/demo/github/loopback.ts";
import type { Outcome } from "../../../src/domain/runs/outcome.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { BLOBS_PATH } from "../../../src/protocol/artifacts/blob-requests.ts";
import { grantKeys } from "../../../src/protocol/artifacts/run-keys.ts";
import { denial } from "../../../src/protocol/runs/denials.ts";
import {
  type Job,
  Lease,
  type ModuleAccess,
  type Remote,
  Report,
  ResultRequest,
  RUNS_PATH,
} from "../../../src/protocol/runs/messages.ts";
import { blobRoutes } from "../../../src/server/api/blobs.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import type { Database } from "../../../src/server/database/database.ts";
import { writeReceipt } from "../../../src/server/runs/receipts.ts";
import { sealedForRecord, sealedForRun } from "../../../src/server/runs/values.ts";

/** What the server will answer for one run, and what it has heard. */
export interface ServedRun {
  id: string;
  job: Job;
  heartbeat: "wanted" | "cancelled" | "forgotten";
  start: "started" | "dropped";
  /** Steps that get a 503. A kind of blob, such as `log`, stands for storing the run's own. */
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
export async function startProtocolServer(remote: Remote, keys: Keyring, database: Database, redis: Redis) {
  const runs = new Map<string, ServedRun>();
  const tokens = new Set<string>();
  const valueKeys = { keys, repositoryId: remote.id };
  const blobs = new (class extends DatabaseBlobs {
    override async putPart(name, ...rest) {
      if (runs.get(name.id)?.failing.includes(name.kind)) throw new Error("The database is full.");
      return super.putPart(name, ...rest);
    }
  })(database);
  const artifacts = new Artifacts(blobs, redis, keys);

  /** Gives the reason why they were not stored, or null. */
  const storeFiles = (runId: string, files): Promise<string | null> =>
    artifacts.storeFiles(runId, files, { ttlMs: DEFAULT_RETENTION.logsMs }).then(
      () => (artifacts.live.discard(runId).catch(() => {}), null),
      (error) => error.message,
    );
  /** False when the step fails. */
  async function hear(run: ServedRun, step: string, lease: string): Promise<boolean> {
    run.requests.push({ step, lease });
    await run.beforeAnswer?.(step);
    return !run.failing.includes(step);
  }
  async function acceptReport({ ticket, lease, outcome }: Report): Promise<void> {
    const run = runs.get(ticket.runId)!;
    if (!(await hear(run, "result", lease))) throw new Error("The database is away.");
    run.outcomes.push(sealedForRecord(outcome, run.id, valueKeys));
  }

  const router = new Hono().use(async (context, next) => {
    const token = context.req.header("authorization")?.replace("Bearer ", "") ?? "";
    if (!tokens.has(token)) return context.json(denial("unknown-token"), 401);
    const { id, pool } = parseWorkerToken(token)!;
    context.set("worker", { kind: "token", id, pool, revoked: false });
    return next();
  });
  const storage = blobRoutes({
    settings: { keys },
    artifacts,
    blobs,
    log: pino({ enabled: false }),
    heldTask: async (_, { ticket }) => ({ repositoryId: remote.id, task: runs.get(ticket.runId)!.job }),
    async acceptParcel({ runId, report, files }) {
      const unstored = await storeFiles(runId, files);
      if (report !== null) await acceptReport(Report.parse(report));
      return { kind: "opened", reported: true, unstored };
    },
  });
  router.route(RUNS_PATH + BLOBS_PATH, storage);
  router.post(`${RUNS_PATH}/result`, async (context) => {
    const { files, ...report } = ResultRequest.parse(await context.req.json());
    const stored = files && (await storeFiles(report.ticket.runId, files)) === null;
    return acceptReport(report).then(
      () => context.json({ stored }),
      () => context.json({}, 503),
    );
  });
  router.post(`${RUNS_PATH}/:step`, async (context) => {
    const step = context.req.param("step");
    if (step === "hello") return context.json({});
    const body: unknown = await context.req.json();
    const { ticket, lease } = Lease.parse(body);
    const run = runs.get(ticket.runId)!;
    // A stalled job comes back, and its run belongs to the first lease.
    if ((run.requests[0]?.lease ?? lease) !== lease && step === "claim") return context.json({ kind: "dropped" });
    if (!(await hear(run, step, lease))) return context.json({}, 503);
    if (step === "claim")
      return context.json({
        kind: "granted",
        job: { ...run.job, given: sealedForRun(run.job.given ?? {}, run.id, valueKeys) },
        storage: { keys: grantKeys(keys, run.id, run.job.planId), store: "database" },
        remote,
        modules: run.modules ?? null,
        heartbeatMs: 50,
        receipt: writeReceipt(keys, { ticket, lease }, run.job, context.var.worker.id),
      });
    if (step === "heartbeat") return context.json({ kind: run.heartbeat });
    if (step === "start") return context.json({ kind: run.start });
    return context.notFound();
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
