export type BlobKind = "bundle" | "diff" | "log" | "evidence-log" | "errored-state";

export interface BlobName {
  kind: BlobKind;
  id: string;
}

export interface PutOptions {
  /** Null keeps it for ever. */
  ttlMs: number | null;
  unlessPresent?: boolean;
  signal?: AbortSignal | undefined;
}

/** A place for sealed bytes. A blob appears whole or not at all. */
export interface Blobs {
  put(name: BlobName, content: Buffer | AsyncIterable<Buffer>, options: PutOptions): Promise<void>;
  /** Undefined only when the store works and has no such blob. */
  get(name: BlobName, signal?: AbortSignal): Promise<AsyncIterable<Buffer> | undefined>;
  remove(names: readonly BlobName[]): Promise<void>;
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
