import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { PutObjectCommand, type PutObjectCommandInput, S3 } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import type { Environment } from "../../config/environment/environment.ts";
import { messageOf } from "../../domain/text/text.ts";
import type { Fixed, SignedUpload } from "./blob-requests.ts";
import { type BlobName, type Download, type PutOptions, StorageFault } from "./blobs.ts";
import type { Content } from "./pieces.ts";
import { type Bucket, clientSettings, describeBucket, remedyFor } from "./s3-settings.ts";
import { signWithoutSending } from "./s3-signing.ts";

export const PART_BYTES = 8 * 1024 * 1024;
const PARTS_AT_ONCE = 2;
const SILENCE_MS = 10_000;
const REMOVAL_MS = 2000;
const MARKS_PER_LISTING = 200;
const PRUNED_AT_ONCE = 10;

/** All that a mark holds. The SDK prints a warning for an empty body. */
const MARK_FORMAT = "1";
/** A mark is named so that a listing gives the oldest first. No name fits an errored state. */
const EXPIRY_MARK = /\/?expiry\/(\d{15})\.(bundle|diff|log|evidence-log)\.([^/]+)$/;

function codeOf(error: unknown): string {
  if (!(error instanceof Error)) return "unknown";
  return "code" in error && typeof error.code === "string" ? error.code : error.name;
}

function unless(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes(codeOf(error))) throw error;
    return undefined;
  };
}

/** This file alone loads the AWS SDK, so import it only when `storage` names a bucket. */
export class S3Blobs {
  readonly #client: S3;
  readonly #bucket: Bucket;
  readonly #location: string;
  readonly #silenceMs: number;

  constructor(bucket: Bucket, environment: Environment, silenceMs = SILENCE_MS) {
    // On Node 20 the SDK announces that its later releases need Node 22. package.json pins one that does not.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    this.#client = new S3(clientSettings(environment, silenceMs));
    this.#bucket = bucket;
    this.#location = describeBucket(bucket, environment);
    this.#silenceMs = silenceMs;
  }

  put(name: BlobName, content: Content, { ttlMs, unlessPresent }: PutOptions): Promise<void> {
    return this.#explained(`write the ${name.kind}`, async () => {
      const params = {
        ...(await this.#markedObject(name, ttlMs)),
        Body: Buffer.isBuffer(content) ? content : Readable.from(content, { objectMode: false }),
        ...(unlessPresent && { IfNoneMatch: "*" }),
      };
      const upload = new Upload({ client: this.#client, params, partSize: PART_BYTES, queueSize: PARTS_AT_ONCE });
      await upload.done().catch(unless("PreconditionFailed"));
    });
  }

  /** A request that writes exactly these bytes to this one object, for as long as the store takes a signature: 15 minutes. */
  signUpload(name: BlobName, { bytes, digest }: Fixed, { ttlMs }: PutOptions): Promise<SignedUpload> {
    return this.#explained(`write the ${name.kind}`, async () => {
      const command = new PutObjectCommand({ ...(await this.#markedObject(name, ttlMs)), ContentLength: bytes });
      return signWithoutSending(this.#client, command, digest);
    });
  }

  /** Undefined only when the bucket works and has no such blob. */
  get({ kind, id }: BlobName): Promise<Download | undefined> {
    const action = `read the ${kind}`;
    return this.#explained(action, async () => {
      const found = await this.#client.getObject(this.#object(`${kind}/${id}`)).catch(unless("NoSuchKey"));
      if (found?.Body instanceof Readable)
        return { bytes: found.ContentLength ?? 0, content: this.#download(found.Body, action) };
      // Some stores answer `NoSuchKey` for a bucket that is not there either.
      await this.#listMarks(1);
      return undefined;
    });
  }

  /** Gives up soon, since a server waits for it while it answers a worker. */
  remove(names: readonly BlobName[]): Promise<void> {
    return this.#explained("delete", async () => {
      const options = { abortSignal: AbortSignal.timeout(REMOVAL_MS) };
      await Promise.all(names.map(({ kind, id }) => this.#client.deleteObject(this.#object(`${kind}/${id}`), options)));
    });
  }

  /** One listing when nothing is due. It needs no database, and any number of servers may do it at once. */
  prune(now: number): Promise<void> {
    return this.#explained("prune", async () => {
      let after: string | undefined;
      do {
        const keys = await this.#listMarks(MARKS_PER_LISTING, after);
        const due = keys.flatMap((key) => {
          const [, expires, kind, id] = EXPIRY_MARK.exec(key) ?? [];
          return Number(expires) <= now ? { mark: `expiry/${expires}.${kind}.${id}`, path: `${kind}/${id}` } : [];
        });
        after = due.length > 0 && keys.length === MARKS_PER_LISTING ? keys.at(-1) : undefined;
        while (due.length > 0) {
          await Promise.all(due.splice(0, PRUNED_AT_ONCE).map(({ mark, path }) => this.#expire(mark, path, now)));
        }
      } while (after !== undefined);
    });
  }

  /** Tries each action that an installation needs. */
  async probe(): Promise<void> {
    const object = this.#object(`probe/${randomBytes(8).toString("hex")}`);
    await this.#explained("list", () => this.#listMarks(1));
    await this.#explained("write", () => this.#client.putObject({ ...object, Body: "probe" }));
    try {
      const { Body } = await this.#explained("read", () => this.#client.getObject(object));
      if (Body instanceof Readable) await buffer(this.#download(Body, "read"));
    } finally {
      await this.#explained("delete", () => this.#client.deleteObject(object));
    }
  }

  close(): void {
    this.#client.destroy();
  }

  /** The mark of an object's expiry is written before the object, so that no crash leaves one that is never pruned. */
  async #markedObject({ kind, id }: BlobName, ttlMs: number | null): Promise<PutObjectCommandInput> {
    const object = this.#object(`${kind}/${id}`);
    if (ttlMs === null) return object;
    const expires = String(Date.now() + ttlMs).padStart(15, "0");
    await this.#client.putObject({ ...this.#object(`expiry/${expires}.${kind}.${id}`), Body: MARK_FORMAT });
    return { ...object, Metadata: { "planlock-expires": expires } };
  }

  async #expire(mark: string, path: string, now: number): Promise<void> {
    const found = await this.#client.headObject(this.#object(path)).catch(unless("NotFound"));
    // A later attempt at the run may have written it again, with a mark of its own.
    const renewed = Number(found?.Metadata?.["planlock-expires"]) > now;
    if (found !== undefined && !renewed) await this.#client.deleteObject(this.#object(path));
    await this.#client.deleteObject(this.#object(mark));
  }

  async #listMarks(count: number, StartAfter?: string): Promise<string[]> {
    const { Bucket, Key } = this.#object("expiry/");
    const { Contents = [] } = await this.#client.listObjectsV2({ Bucket, Prefix: Key, MaxKeys: count, StartAfter });
    return Contents.flatMap((object) => object.Key ?? []);
  }

  /** The SDK's timeouts end with the response's headers. */
  async *#download(body: Readable, action: string): AsyncIterable<Buffer> {
    const silence = Object.assign(new Error("The download stalled."), { code: "TimeoutError" });
    const timer = setTimeout(() => body.destroy(silence), this.#silenceMs);
    try {
      for await (const chunk of body) {
        yield chunk;
        timer.refresh();
      }
    } catch (error) {
      throw this.#fault(action, error);
    } finally {
      clearTimeout(timer);
    }
  }

  #object(path: string): { Bucket: string; Key: string } {
    const { bucket, prefix } = this.#bucket;
    return { Bucket: bucket, Key: prefix === "" ? path : `${prefix}/${path}` };
  }

  async #explained<T>(action: string, operation: () => Promise<T>): Promise<T> {
    try {
      return await operation();
    } catch (error) {
      throw this.#fault(action, error);
    }
  }

  /** The SDK's error is not kept as the cause: it can hold the signed request, with a session token. */
  #fault(action: string, error: unknown): StorageFault {
    const code = codeOf(error);
    const cause = `${code}: ${messageOf(error).split("\n")[0]?.slice(0, 200)}`;
    return new StorageFault(code, `Planlock cannot ${action} in ${this.#location} (${cause}). ${remedyFor(code)}`);
  }
}
