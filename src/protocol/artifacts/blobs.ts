import type { Content } from "./pieces.ts";

export type BlobKind = "bundle" | "diff" | "log" | "evidence-log" | "partial-log" | "errored-state";

export interface BlobName {
  kind: BlobKind;
  id: string;
}

export interface PutOptions {
  /** Null keeps it for ever. */
  ttlMs: number | null;
  unlessPresent?: boolean | undefined;
}

export interface Download {
  bytes: number;
  content: AsyncIterable<Buffer>;
}

/** What the database has under a name: the bytes, or a note of the bucket that they went to. */
export type Found = ({ kind: "stored" } & Download) | { kind: "noted"; location: string };

/** The blobs in the database. Each appears whole or not at all. */
export interface Blobs {
  put(name: BlobName, content: Content, options: PutOptions): Promise<void>;
  /** Records that the blob went to a bucket, so that a server with other settings can say so. */
  note(name: BlobName, location: string, options: PutOptions): Promise<void>;
  get(name: BlobName): Promise<Found | undefined>;
  /** Keeps a blob for at least `ttlMs` more. False unless the database itself has its bytes. */
  keep(name: BlobName, ttlMs: number): Promise<boolean>;
  remove(names: readonly BlobName[]): Promise<void>;
  prune(now: number): Promise<void>;
}

/** Its message names the store, the cause and the remedy. It is for operators, and not for GitHub. */
export class StorageFault extends Error {
  override readonly name = "StorageFault";
  /** Such as `NoSuchBucket`, `AccessDenied` or `ECONNREFUSED`. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}
