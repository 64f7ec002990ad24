import { Hono, type Context } from "hono";
import { z } from "zod";
import { messageOf } from "../../domain/text/text.ts";
import { BLOBS_PATH } from "../../protocol/artifacts/blob-requests.ts";
import { denial, type Denial, isDenial } from "../../protocol/runs/denials.ts";
import { EnginePinRequest } from "../../protocol/runs/engine-pins.ts";
import { IdentityRequest } from "../../protocol/runs/identity.ts";
import { Lease, type ResultReply, ResultRequest } from "../../protocol/runs/messages.ts";
import { DatabaseFault } from "../database/faults.ts";
import { pinEngine } from "../engine-pins/first-use.ts";
import { mintIdentity } from "../identity/mint.ts";
import { admitReport } from "../runs/admission.ts";
import { claimRun, hearFromRun, startRun } from "../runs/claims.ts";
import { acceptParcel, acceptWithFiles } from "../runs/deliveries.ts";
import { heldRun, isRevoked } from "../runs/leased-run.ts";
import { mayDeliver } from "../runs/receipts.ts";
import { acceptReport } from "../runs/reports.ts";
import { logAbout, type Services } from "../services.ts";
import type { Timer } from "../timers/timers.ts";
import { takeBlobsOfRun } from "../upgrade/late-blobs.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import { requireWorker, type WorkerEnv } from "./auth.ts";
import { blobRoutes, type BlobServices } from "./blobs.ts";
import { limitBody } from "./body-limit.ts";
import { parseJson } from "./request-fields.ts";

const MAX_BODY_BYTES = 64 * 1024 * 1024;

function answer(context: Context, reply: object): Response {
  return context.json(reply, !isDenial(reply) ? 200 : reply.denied === "not-yours" ? 403 : 401);
}

function step<Body extends Lease>(
  services: Services,
  schema: z.ZodType<Body>,
  act: (services: Services, body: Body, worker: Worker) => Promise<object | void>,
): (context: Context<WorkerEnv>) => Promise<Response> {
  return async (context) => {
    const body = schema.safeParse(parseJson(await context.req.text()));
    if (!body.success) {
      const message = "A worker's request cannot be read. Check that server and worker are the same version.";
      services.log.error({ path: context.req.path }, message);
      return context.json({ error: z.prettifyError(body.error) }, 400);
    }
    try {
      return answer(context, (await act(services, body.data, context.var.worker)) ?? {});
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

function blobServices(services: Services, startReconcile: () => void): BlobServices {
  return {
    ...services,
    async heldTask(worker, lease) {
      const held = await heldRun(services, worker, lease);
      return held && { repositoryId: held.subject.repositoryId, task: held.run.task };
    },
    acceptParcel: (parcel) => acceptParcel(services, parcel, startReconcile),
  };
}

export function runRoutes(services: Services, timers: Timer): Hono<WorkerEnv> {
  const tooLarge = (context: Context): Response => context.json({ error: "A result may have 64 MB." }, 413);
  const startReconcile = (): void => timers.runNow();
  const accept = async (
    _: Services,
    { files, ...sent }: ResultRequest,
    worker: Worker,
  ): Promise<Denial | ResultReply> => {
    const report = await admitReport(services, worker, sent);
    if (report === undefined || isDenial(report)) return report ?? {};
    if (files !== undefined && mayDeliver(services.settings.keys, worker, report))
      return { stored: await acceptWithFiles(services, report, files, startReconcile) };
    if (worker.kind === "earlier-release") await takeBlobsOfRun(services, report.ticket.runId);
    await acceptReport(services, report, startReconcile);
    return {};
  };
  return new Hono<WorkerEnv>()
    .use(requireWorker(services))
    .route(BLOBS_PATH, blobRoutes(blobServices(services, startReconcile)))
    .use(limitBody(MAX_BODY_BYTES, tooLarge))
    .post("/hello", (context) => answer(context, isRevoked(context.var.worker) ? denial("revoked-token") : {}))
    .post("/claim", step(services, Lease, claimRun))
    .post("/heartbeat", step(services, Lease, hearFromRun))
    .post("/engine-pin", step(services, EnginePinRequest, pinEngine))
    .post("/start", step(services, Lease, startRun))
    .post("/identity", step(services, IdentityRequest, mintIdentity))
    .post("/result", step(services, ResultRequest, accept));
}
