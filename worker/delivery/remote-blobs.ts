import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { z } from "zod";
import {
  BLOBS_PATH,
  BYTES_HEADER,
  NotInDatabase,
  PIECE_BYTES,
  PutReply,
  type PutRequest,
  REQUEST_HEADER,
} from "../../src/protocol/artifacts/blob-requests.ts";
import {
  type BlobName,
  type Blobs,
  type Caller,
  type Found,
  type PutOptions,
  StorageFault,
} from "../../src/protocol/artifacts/blobs.ts";
import { type Content, inPieces } from "../../src/protocol/artifacts/pieces.ts";
import { parseJson } from "../../src/protocol/json.ts";
import { RUNS_PATH } from "../../src/protocol/runs/messages.ts";
import { faultName } from "../faults.ts";
import { readAtMost, send } from "../network/http.ts";

const SILENCE_MS = 30_000;
const MAX_REPLY_BYTES = 16 * 1024;
const ServerError = z.object({ error: z.string() });

function faultOf({ kind }: BlobName, code: string, detail: string): StorageFault {
  return new StorageFault(code, `The ${kind} cannot get to or from the database (${code}). ${detail}`);
}

function unanswered(name: BlobName, error: unknown): never {
  throw faultOf(name, faultName(error), "Check that a server is up, and `PLANLOCK_URL`.");
}

async function replyOf<Reply>(name: BlobName, response: IncomingMessage, schema: z.ZodType<Reply>): Promise<Reply> {
  const text = String(await readAtMost(response, MAX_REPLY_BYTES).catch((error: unknown) => unanswered(name, error)));
  const reply = response.statusCode === 200 ? parseJson(schema, text) : undefined;
  if (reply !== undefined) return reply;
  const remedy =
    "Check that a server of this version is up, and that any proxy in front of it passes GET and PUT requests of 1 MiB, and all headers.";
  throw faultOf(name, `status ${response.statusCode}`, parseJson(ServerError, text)?.error ?? remedy);
}

/** A download that was cut off must not pass for a bundle that was altered. */
async function* whole(name: BlobName, response: IncomingMessage, bytes: number): AsyncIterable<Buffer> {
  let missing = bytes;
  try {
    for await (const chunk of response) {
      missing -= chunk.length;
      yield chunk;
    }
  } catch (error) {
    unanswered(name, error);
  }
  if (missing !== 0) throw faultOf(name, "cut short", "The server's log says why.");
}

/** The database's blobs, through the servers. Every failure is a `StorageFault`, and the caller tries again. */
export class RemoteBlobs implements Blobs {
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

  async put(name: BlobName, content: Content, options: PutOptions): Promise<void> {
    const upload = randomUUID();
    for await (const { data, ...place } of inPieces(content, PIECE_BYTES)) {
      await this.#put(name, { upload, ...place }, data, options);
    }
  }

  note(name: BlobName, storedIn: string, options: PutOptions): Promise<void> {
    return this.#put(name, { storedIn }, Buffer.alloc(0), options);
  }

  async get(name: BlobName, { lease, signal }: Caller = {}): Promise<Found | undefined> {
    const response = await this.#send(name, { lease }, undefined, signal);
    const bytes = Number(response.headers[BYTES_HEADER]);
    if (response.statusCode === 200 && bytes >= 0)
      return { kind: "stored", bytes, content: whole(name, response, bytes) };
    const { storedIn } = await replyOf(name, response, NotInDatabase);
    return storedIn === null ? undefined : { kind: "noted", location: storedIn };
  }

  /** Ends the requests that are under way, and refuses further ones. */
  close(): void {
    this.#closed = true;
    for (const request of this.#inFlight) request.abort();
  }

  async #put(
    name: BlobName,
    what: PutRequest["what"],
    data: Buffer,
    { signal, ...options }: PutOptions,
  ): Promise<void> {
    const response = await this.#send(name, { ...options, what }, data, signal);
    await replyOf(name, response, PutReply);
  }

  async #send(name: BlobName, about: object, put: Buffer | undefined, signal?: AbortSignal): Promise<IncomingMessage> {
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
      const response = await send(new URL(`${this.#url}/${name.kind}/${name.id}`), {
        headers: { authorization: `Bearer ${this.#token}`, [REQUEST_HEADER]: JSON.stringify(about) },
        put,
        signal: request.signal,
        direct: true,
        idle: { ms: this.#silenceMs, onTimeout },
      });
      return response.once("close", forget);
    } catch (error) {
      forget();
      return unanswered(name, request.signal.reason ?? error);
    }
  }
}
