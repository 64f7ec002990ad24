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

/** What the database has under a name: the bytes, or a note of the bucket that they went to. */
export type Found =
  | { kind: "stored"; bytes: number; content: AsyncIterable<Buffer> }
  | { kind: "noted"; location: string };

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
