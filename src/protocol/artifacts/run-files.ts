import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { BlobName } from "./blobs.ts";
import { capLog } from "./capped-log.ts";
import { seal } from "./seal.ts";

/** What a finished run leaves beside its outcome. */
export interface PlainFiles {
  log: Buffer;
  erroredState?: Buffer | null | undefined;
  /** `compressed` is gzip. */
  diff?: { repositoryId: number; compressed: Buffer } | undefined;
}

/** The same as they are stored, compressed and sealed, in base64. */
export const RunFiles = z.object({ log: z.string(), erroredState: z.string().optional(), diff: z.string().optional() });
export type RunFiles = z.infer<typeof RunFiles>;

export function fileContext({ kind, id }: BlobName): string {
  return `${kind}/${id}`;
}

/** A diff opens only for its own repository. */
export function diffContext(repositoryId: number, planId: string): string {
  return `diff/${repositoryId}/${planId}`;
}

export async function packFile(keys: Keyring, name: BlobName, plain: Buffer): Promise<Buffer> {
  return seal(keys, fileContext(name), await promisify(gzip)(plain));
}

export async function sealFiles(keys: Keyring, id: string, { log, erroredState, diff }: PlainFiles): Promise<RunFiles> {
  const state = erroredState && (await packFile(keys, { kind: "errored-state", id }, erroredState));
  return {
    log: (await packFile(keys, { kind: "log", id }, capLog(log))).toString("base64"),
    erroredState: state?.toString("base64"),
    diff: diff && seal(keys, diffContext(diff.repositoryId, id), diff.compressed).toString("base64"),
  };
}
