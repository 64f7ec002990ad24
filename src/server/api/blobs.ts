import { type Context, Hono } from "hono";
import type { Task } from "../../domain/runs/run.ts";
import { messageOf } from "../../domain/text/text.ts";
import { openNote, SealedNote } from "../../protocol/artifacts/apply-note.ts";
import {
  BYTES_HEADER,
  GetBundleRequest,
  MAX_BUNDLE_BYTES,
  type NoteReply,
  type ParcelReply,
  ParcelRequest,
  PIECE_BYTES,
  PutBundleRequest,
  REQUEST_HEADER,
} from "../../protocol/artifacts/blob-requests.ts";
import { BUNDLE_MARGIN_MS } from "../../protocol/artifacts/bundles.ts";
import { openParcel, type Parcel, PARCEL_NAME } from "../../protocol/artifacts/parcel.ts";
import { grantKeys } from "../../protocol/artifacts/run-keys.ts";
import type { Lease } from "../../protocol/runs/messages.ts";
import { bundleForApply } from "../blobs/bundle-download.ts";
import { mayDeliver } from "../runs/receipts.ts";
import type { Services } from "../services.ts";
import type { Worker } from "../worker-tokens/worker.ts";
import type { WorkerEnv } from "./auth.ts";
import { limitBody } from "./body-limit.ts";
import { parseJson } from "./request-fields.ts";

/** More than a worker can write, as a parcel is made from one string. */
const MAX_PARCEL_BYTES = 512 * 1024 * 1024;
const MAX_NOTE_BYTES = 16 * 1024 * 1024;

export interface BlobServices extends Pick<Services, "settings" | "artifacts" | "blobs" | "log"> {
  /** Only for as long as this worker holds the run under this lease. */
  heldTask(worker: Worker, lease: Lease): Promise<{ repositoryId: number; task: Task } | undefined>;
  acceptParcel(parcel: Parcel<unknown>): Promise<ParcelReply>;
}

type Request = Context<WorkerEnv>;

const requestOf = ({ req }: Context): unknown => parseJson(req.header(REQUEST_HEADER) ?? "");
const bodyOf = async ({ req }: Context): Promise<Buffer> => Buffer.from(await req.arrayBuffer());
const malformed = (context: Context): Response => context.json({ error: "The request cannot be read." }, 400);
const tooLarge = (context: Context): Response => context.json({ error: "It is larger than a server takes." }, 413);
const notLeased = (context: Context): Response =>
  context.json({ error: "The worker has no lease on a run of this plan." }, 409);
const needsToken = (context: Context): Response =>
  context.json({ error: "Only a worker whose token is not revoked may do this." }, 403);

function isInService(worker: Worker): boolean {
  return worker.kind === "token" && !worker.revoked;
}

async function putBundle(services: BlobServices, context: Request, id: string): Promise<Response> {
  const [request, body] = [PutBundleRequest.safeParse(requestOf(context)).data, await bodyOf(context)];
  if (request === undefined) return malformed(context);
  const { what, lease } = request;
  const task = lease.ticket.runId === id ? (await services.heldTask(context.var.worker, lease))?.task : undefined;
  if (task?.kind !== "plan") return notLeased(context);
  const [name, options] = [{ kind: "bundle", id } as const, { ttlMs: task.stack.rules.planTtlMs + BUNDLE_MARGIN_MS }];
  if ("upload" in what) {
    if (what.position + body.length > MAX_BUNDLE_BYTES.database) return tooLarge(context);
    await services.blobs.putPart(name, what, body, options);
    return context.json({ received: body.length });
  }
  if (what.bytes > MAX_BUNDLE_BYTES.s3) return tooLarge(context);
  const signed = await services.artifacts.store.signUpload(name, what, options);
  if (signed !== undefined) return context.json(signed);
  return context.json({ error: "This server has no bucket. Give every server the same `storage`." }, 409);
}

async function getBundle(services: BlobServices, context: Request, planId: string): Promise<Response> {
  const lease = GetBundleRequest.safeParse(requestOf(context)).data?.lease;
  const held = lease && (await services.heldTask(context.var.worker, lease));
  if (lease === undefined || held?.task.kind !== "apply" || held.task.planId !== planId) return notLeased(context);
  const identity = { repositoryId: held.repositoryId, state: held.task.stack.state, planId };
  const found = await bundleForApply(services.artifacts, identity, held.task.bundleDigest, lease.lease);
  context.header("cache-control", "no-store");
  if (!("content" in found)) return context.json(found);

  /** The answer's head has gone, so a fault can only end it early. The worker counts the bytes. */
  async function* untilFault(content: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    try {
      yield* content;
    } catch (error) {
      services.log.warn({ runId: planId, reason: messageOf(error) }, "A bundle could not be sent whole.");
    }
  }
  const headers = { "content-type": "application/octet-stream", [BYTES_HEADER]: String(found.bytes) };
  return context.body(ReadableStream.from(untilFault(found.content)), 200, headers);
}

/**
 * Any worker may pass on any parcel, since it learns nothing by that. A revoked one may send only the files of its own
 * apply: its report is judged at `result`.
 */
async function putParcel(services: BlobServices, context: Request, name: string): Promise<Response> {
  const [{ keys }, { worker }] = [services.settings, context.var];
  const [request, body] = [ParcelRequest.safeParse(requestOf(context)).data, await bodyOf(context)];
  const runId = PARCEL_NAME.exec(name)?.[1];
  if (request === undefined || runId === undefined) return malformed(context);
  const { what, lease } = request;
  const isOwn = lease?.ticket.runId === runId && mayDeliver(keys, worker, lease);
  if (!isOwn && !isInService(worker)) return needsToken(context);
  if (what.position + body.length > MAX_PARCEL_BYTES) return tooLarge(context);

  const whole = await services.blobs.gather(`parcel/${name}`, what, body);
  if (whole === undefined) return context.json({ received: body.length });
  const parcel = await openParcel(keys, name, whole);
  if (parcel === undefined) return context.json<ParcelReply>({ kind: "unreadable" });
  if (isInService(worker)) return context.json(await services.acceptParcel(parcel));
  return context.json({ ...(await services.acceptParcel({ ...parcel, report: null })), reported: false });
}

/** A note holds its apply's secrets, so only that apply's pool gets it. One of an earlier release names no pool. */
async function putNote({ settings: { keys } }: BlobServices, context: Request): Promise<Response> {
  const { worker } = context.var;
  const sealed = SealedNote.safeParse(parseJson(await context.req.text())).data;
  if (sealed === undefined) return malformed(context);
  if (!isInService(worker)) return needsToken(context);
  const note = openNote(keys, sealed);
  const lease = note?.apply?.lease;
  if (note === undefined || (sealed.runId !== undefined && !(lease && mayDeliver(keys, worker, lease))))
    return context.json<NoteReply>({ kind: "foreign" });
  return context.json<NoteReply>({ kind: "opened", note, keys: note.apply && grantKeys(keys, note.apply.runId) });
}

/** All that a worker can do with storage. No route gives out a log, a diff or a state, and none deletes anything. */
export function blobRoutes(services: BlobServices): Hono<WorkerEnv> {
  const onePiece = limitBody(PIECE_BYTES, tooLarge);
  return new Hono<WorkerEnv>()
    .put("/bundle/:id", onePiece, (context) => putBundle(services, context, context.req.param("id")))
    .get("/bundle/:id", (context) => getBundle(services, context, context.req.param("id")))
    .put("/parcel/:name", onePiece, (context) => putParcel(services, context, context.req.param("name")))
    .put("/apply-note", limitBody(MAX_NOTE_BYTES, tooLarge), (context) => putNote(services, context))
    .onError((error, context) => context.json({ error: messageOf(error) }, 503));
}
