import { Hono, type Context } from "hono";
import { z } from "zod";
import { parseSubject } from "../../domain/subjects/subject.ts";
import { messageOf } from "../../domain/text/text.ts";
import { BLOBS_PATH } from "../../protocol/artifacts/blob-requests.ts";
import { type ClaimReply, Lease, Report } from "../../protocol/runs/messages.ts";
import { DatabaseFault } from "../database/faults.ts";
import { claimRun, hearFromRun, startRun } from "../runs/claims.ts";
import { acceptReport } from "../runs/reports.ts";
import { logAbout, type Services } from "../services.ts";
import type { Timer } from "../timers/timers.ts";
import { takeBlobsOfRun } from "../upgrade/late-blobs.ts";
import { requireToken } from "./auth.ts";
import { blobRoutes, type PlanOfLease } from "./blobs.ts";
import { limitBody } from "./body-limit.ts";
import { parseJson } from "./request-fields.ts";

const MAX_BODY_BYTES = 64 * 1024 * 1024;

function step<Body extends Lease>(
  services: Services,
  schema: z.ZodType<Body>,
  act: (services: Services, body: Body) => Promise<object | void>,
): (context: Context) => Promise<Response> {
  return async (context) => {
    const body = schema.safeParse(parseJson(await context.req.text()));
    if (!body.success) {
      const message = "A worker's request cannot be read. Check that server and worker are the same version.";
      services.log.error({ path: context.req.path }, message);
      return context.json({ error: z.prettifyError(body.error) }, 400);
    }
    try {
      return context.json((await act(services, body.data)) ?? {});
    } catch (error) {
      const [{ subject, runId }, reason] = [body.data.ticket, messageOf(error)];
      // The database's health logs each cause once, and every heartbeat would repeat it.
      if (error instanceof DatabaseFault) return context.json({ error: reason }, 503);
      // Not awaited: the worker would wait for the repository's name too.
      void logAbout(services, subject).then((log) =>
        log.warn({ runId, path: context.req.path, reason }, "A request failed."),
      );
      return context.json({ error: reason }, 503);
    }
  };
}

function planOfLease({ store }: Services): PlanOfLease {
  return async ({ ticket, lease }) => {
    const subject = parseSubject(ticket.subject);
    const run = subject && (await store.records.run(subject, ticket.runId));
    if (run?.lease !== lease) return {};
    return run.task.kind === "plan" ? { makes: run.id } : run.task.kind === "apply" ? { applies: run.task.planId } : {};
  };
}

async function claim(services: Services, lease: Lease): Promise<ClaimReply> {
  return lease.protocol === undefined ? { kind: "dropped" } : claimRun(services, lease);
}

export function runRoutes(services: Services, timers: Timer): Hono {
  const tooLarge = (context: Context): Response => context.json({ error: "A result may have 64 MB." }, 413);
  const accept = async (_: Services, report: Report): Promise<void> => {
    if (report.protocol === undefined) await takeBlobsOfRun(services, report.ticket.runId);
    await acceptReport(services, report, () => timers.runNow());
  };
  return new Hono()
    .use(requireToken("worker-token", services.settings.keys))
    .route(BLOBS_PATH, blobRoutes(services.blobs, planOfLease(services), services.log))
    .use(limitBody(MAX_BODY_BYTES, tooLarge))
    .post("/hello", (context) => context.json({}))
    .post("/claim", step(services, Lease, claim))
    .post("/heartbeat", step(services, Lease, hearFromRun))
    .post("/start", step(services, Lease, startRun))
    .post("/result", step(services, Report, accept));
}
