import type { Environment } from "../../config/environment/environment.ts";
import type { Storage } from "../../config/operator/operator.ts";
import { messageOf } from "../../domain/text/text.ts";
import type { S3Blobs } from "./s3-blobs.ts";
import { describeBucket } from "./s3-settings.ts";

/** What `storage` names. A bucket is opened, and its SDK loaded, at the first use. */
export class ChosenStorage {
  readonly kind: Storage["kind"];
  /** For messages, and to tell two stores apart: `the database`, or the bucket, prefix and endpoint. */
  readonly location: string;
  readonly #openBucket: (() => Promise<S3Blobs>) | undefined;
  #opened: Promise<S3Blobs> | undefined;

  constructor(storage: Storage, environment: Environment) {
    this.kind = storage.kind;
    this.location = storage.kind === "s3" ? describeBucket(storage, environment) : "the database";
    if (storage.kind === "s3") {
      this.#openBucket = async () => new (await import("./s3-blobs.ts")).S3Blobs(storage, environment);
    }
  }

  /** Undefined when all is in the database. */
  async bucket(): Promise<S3Blobs | undefined> {
    return (this.#opened ??= this.#openBucket?.());
  }

  /** A warning, with its remedy, when there is a bucket and it cannot be used. */
  async check(): Promise<string | undefined> {
    try {
      await (await this.bucket())?.probe();
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  async close(): Promise<void> {
    (await this.#opened)?.close();
  }
}
