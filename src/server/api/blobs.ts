import { type Context, Hono } from "hono";
import type { Logger } from "pino";
import { messageOf } from "../../domain/text/text.ts";
import {
  BYTES_HEADER,
  GetRequest,
  MAX_BUNDLE_BYTES,
  PIECE_BYTES,
  PutRequest,
  REQUEST_HEADER,
  WorkerBlobName,
} from "../../protocol/artifacts/blob-requests.ts";
import type { Lease } from "../../protocol/runs/messages.ts";
import type { DatabaseBlobs } from "../blobs/database-blobs.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import type { WorkerEnv } from "./auth.ts";
import { limitBody } from "./body-limit.ts";
import { parseJson } from "./request-fields.ts";

/** More than a worker's outbox can hold of a log, a diff or a state. */
const MAX_OTHER_BYTES = 512 * 1024 * 1024;

/** The plan that a run makes or applies, for as long as the lease holds that run. */
export type PlanOfLease = (lease: Lease, worker: Worker) => Promise<{ makes?: string; applies?: string }>;

const requestOf = ({ req }: Context): unknown => parseJson(req.header(REQUEST_HEADER) ?? "");
const malformed = (context: Context): Response => context.json({ error: "The request cannot be read." }, 400);
const tooLarge = (context: Context): Response => context.json({ error: "It is larger than a server takes." }, 413);
const notLeased = (context: Context): Response =>
  context.json({ error: "The worker has no lease on a run of this plan." }, 409);

/** The answer's head has gone, so a fault can only end it early. The worker counts the bytes. */
async function* untilFault(content: AsyncIterable<Buffer>, runId: string, log: Logger): AsyncIterable<Buffer> {
  try {
    yield* content;
  } catch (error) {
    log.warn({ runId, reason: messageOf(error) }, "A bundle could not be sent whole.");
  }
}

/**
 * A worker stores what its runs leave, and reads only the bundle that it is to apply. Logs and states need no lease,
 * because they may be delivered long after their run has left the record.
 */
export function blobRoutes(blobs: DatabaseBlobs, planOf: PlanOfLease, log: Logger): Hono<WorkerEnv> {
  return new Hono<WorkerEnv>()
    .put("/:kind/:id", limitBody(PIECE_BYTES, tooLarge), async (context) => {
      const name = WorkerBlobName.safeParse(context.req.param()).data;
      const request = PutRequest.safeParse(requestOf(context)).data;
      const body = Buffer.from(await context.req.arrayBuffer());
      if (name === undefined || request === undefined) return malformed(context);
      const { what, lease, ...options } = request;
      if ((options.ttlMs === null) !== (name.kind === "errored-state")) return malformed(context);
      const isBundle = name.kind === "bundle";
      if (isBundle && (lease && (await planOf(lease, context.var.worker)).makes) !== name.id) return notLeased(context);
      if ("storedIn" in what) await blobs.note(name, what.storedIn, options);
      else if (what.position + body.length > (isBundle ? MAX_BUNDLE_BYTES.database : MAX_OTHER_BYTES))
        return tooLarge(context);
      else await blobs.putPart(name, what, body, options);
      return context.json({ received: body.length });
    })
    .get("/bundle/:id", async (context) => {
      const id = context.req.param("id");
      const lease = GetRequest.safeParse(requestOf(context)).data?.lease;
      if ((lease && (await planOf(lease, context.var.worker)).applies) !== id) return notLeased(context);
      const found = await blobs.get({ kind: "bundle", id });
      context.header("cache-control", "no-store");
      if (found?.kind !== "stored") return context.json({ storedIn: found?.location ?? null });
      const headers = { "content-type": "application/octet-stream", [BYTES_HEADER]: String(found.bytes) };
      return context.body(ReadableStream.from(untilFault(found.content, id, log)), 200, headers);
    });
}
