import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { z } from "zod";
import type { SealedNote } from "../../src/protocol/artifacts/apply-note.ts";
import {
  BLOBS_PATH,
  BYTES_HEADER,
  NoBundleReply,
  NoteReply,
  ParcelReply,
  PIECE_BYTES,
  PieceReply,
  REQUEST_HEADER,
  SignedUpload,
} from "../../src/protocol/artifacts/blob-requests.ts";
import { type Download, StorageFault } from "../../src/protocol/artifacts/blobs.ts";
import type { NoBundle } from "../../src/protocol/artifacts/bundles.ts";
import { type Content, inPieces } from "../../src/protocol/artifacts/pieces.ts";
import type { BundleStore, Caller } from "../../src/protocol/artifacts/run-artifacts.ts";
import type { ScratchFile } from "../../src/protocol/artifacts/scratch-file.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { Lease, RUNS_PATH, type StorageAccess } from "../../src/protocol/runs/messages.ts";
import { faultName } from "../faults.ts";
import { readAtMost, send } from "../network/http.ts";

/** A server may have to fetch and verify a whole bundle, or store a large state, before it answers. */
const SILENCE_MS = 60_000;
/** An apply's note holds its secrets, and a secret can be a file. */
const MAX_REPLY_BYTES = 16 * 1024 * 1024;
const MAX_BUCKET_REPLY_BYTES = 16 * 1024;
const ServerError = z.object({ error: z.string() });

const SERVER_REMEDY = "Check that a server is up, and `PLANLOCK_URL`.";
const PROXY_REMEDY =
  "Check that a server of this version is up, and that any proxy in front of it passes GET and PUT requests of 1 MiB, and all headers.";

type Sent = Pick<Parameters<typeof send>[1], "headers" | "put" | "direct">;

export class UnexpectedAnswer extends StorageFault {
  readonly status: number;

  constructor(status: number, detail: string) {
    super(`status ${status}`, `Storage cannot be used (status ${status}). ${detail}`);
    this.status = status;
  }
}

function unanswered(error: unknown, remedy = SERVER_REMEDY): never {
  const code = faultName(error);
  throw new StorageFault(code, `Storage cannot be reached (${code}). ${remedy}`);
}

async function replyOf<Reply>(response: IncomingMessage, schema: z.ZodType<Reply>): Promise<Reply> {
  const text = String(await readAtMost(response, MAX_REPLY_BYTES).catch(unanswered));
  const reply = response.statusCode === 200 ? parseJson(schema, text) : undefined;
  if (reply !== undefined) return reply;
  throw new UnexpectedAnswer(response.statusCode ?? 500, parseJson(ServerError, text)?.error ?? PROXY_REMEDY);
}

/** A download that was cut off must not pass for a bundle that was altered. */
async function* whole(response: IncomingMessage, bytes: number): AsyncIterable<Buffer> {
  let missing = bytes;
  try {
    for await (const chunk of response) {
      missing -= chunk.length;
      yield chunk;
    }
  } catch (error) {
    unanswered(error);
  }
  if (missing !== 0) throw new StorageFault("cut short", "A bundle was cut short. The server's log says why.");
}

/** Storage, as the servers let a worker at it. Every failure is a `StorageFault`, and the caller tries again. */
export class RemoteBlobs implements BundleStore {
  readonly #url: string;
  readonly #token: string;
  readonly #silenceMs: number;
  readonly #inFlight = new Set<AbortController>();
  #closed = false;

  constructor(serverUrl: string, token: string, silenceMs = SILENCE_MS) {
    this.#url = `${serverUrl}${RUNS_PATH}${BLOBS_PATH}`;
    this.#token = token;
    this.#silenceMs = silenceMs;
  }

  async putBundle(planId: string, sealed: ScratchFile, store: StorageAccess["store"], caller: Caller): Promise<void> {
    const [path, { lease, signal }] = [`bundle/${planId}`, caller];
    if (store === "database") {
      await this.#putPieces(path, sealed.read(), lease, PieceReply, signal);
      return;
    }
    const what = { bytes: sealed.bytes, digest: sealed.digest };
    const signed = await replyOf(await this.#ask(path, { lease, what }, Buffer.alloc(0), signal), SignedUpload);
    await this.#putInBucket(signed, sealed, signal);
  }

  async getBundle(planId: string, { lease, signal }: Caller): Promise<Download | NoBundle> {
    const response = await this.#ask(`bundle/${planId}`, { lease }, undefined, signal);
    const bytes = Number(response.headers[BYTES_HEADER]);
    if (response.statusCode === 200 && bytes >= 0) return { bytes, content: whole(response, bytes) };
    return replyOf(response, NoBundleReply);
  }

  putParcel(name: string, sealed: Buffer, lease: Lease | undefined): Promise<ParcelReply> {
    return this.#putPieces(`parcel/${name}`, sealed, Lease.optional().parse(lease), ParcelReply);
  }

  async openNote(note: SealedNote): Promise<NoteReply> {
    return replyOf(await this.#ask("apply-note", {}, Buffer.from(JSON.stringify(note))), NoteReply);
  }

  /** Ends the requests that are under way, and refuses further ones. */
  close(): void {
    this.#closed = true;
    for (const request of this.#inFlight) request.abort();
  }

  /** Gives the answer to the last piece. */
  async #putPieces<Reply>(
    path: string,
    content: Content,
    lease: Lease | undefined,
    schema: z.ZodType<Reply>,
    signal?: AbortSignal,
  ): Promise<Reply> {
    const upload = randomUUID();
    for await (const { data, ...place } of inPieces(content, PIECE_BYTES)) {
      const response = await this.#ask(path, { lease, what: { upload, ...place } }, data, signal);
      if (place.last) return replyOf(response, schema);
      await replyOf(response, PieceReply);
    }
    throw new Error("The content had no last piece.");
  }

  async #putInBucket({ url, headers }: SignedUpload, sealed: ScratchFile, signal?: AbortSignal): Promise<void> {
    const address = new URL(url);
    const put = Readable.from(sealed.read(), { objectMode: false });
    const response = await this.#send(address, { headers, put }, signal).catch((error: unknown) =>
      unanswered(error, `Workers send bundles straight to the bucket. Let this one reach ${address.host}.`),
    );
    const text = String(await readAtMost(response, MAX_BUCKET_REPLY_BYTES).catch(() => ""));
    if (response.statusCode === 200 && response.headers.etag !== undefined) return;
    // Only the code: the rest of the answer can quote the signed request.
    const code = /<Code>(\w{1,64})<\/Code>/.exec(text)?.[1] ?? "no code";
    const remedy = "Check that the bucket's policy lets the servers' credentials write from this worker's network.";
    throw new UnexpectedAnswer(response.statusCode ?? 500, `${address.host} refused a bundle (${code}). ${remedy}`);
  }

  #ask(path: string, about: object, put: Buffer | undefined, signal?: AbortSignal): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.#token}`, [REQUEST_HEADER]: JSON.stringify(about) };
    return this.#send(new URL(`${this.#url}/${path}`), { headers, put, direct: true }, signal).catch(unanswered);
  }

  async #send(url: URL, sent: Sent, signal?: AbortSignal): Promise<IncomingMessage> {
    const request = new AbortController();
    const abort = (): void => request.abort();
    const forget = (): void => {
      this.#inFlight.delete(request);
      signal?.removeEventListener("abort", abort);
    };
    this.#inFlight.add(request);
    signal?.addEventListener("abort", abort);
    if (this.#closed || signal?.aborted) abort();
    const onTimeout = (): void => request.abort(Object.assign(new Error("It went silent."), { code: "ETIMEDOUT" }));
    try {
      const response = await send(url, { ...sent, signal: request.signal, idle: { ms: this.#silenceMs, onTimeout } });
      return response.once("close", forget);
    } catch (error) {
      forget();
      throw request.signal.reason ?? error;
    }
  }
}
