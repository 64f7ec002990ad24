import { renameSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { z } from "zod";
import type { Keyring } from "../../src/config/environment/keyring.ts";
import { seal, unseal } from "../../src/protocol/artifacts/seal.ts";
import { Lease } from "../../src/protocol/runs/messages.ts";
import { unlessMissing } from "../faults.ts";
import type { RunPaths } from "./run-paths.ts";

const RECORD_CONTEXT = "run-directory";

/** `secrets` are what to redact from its output, which the worker that salvages it could not know. */
const ApplyNote = z.object({
  runId: z.string(),
  stackPath: z.string(),
  secrets: z.array(z.string()),
  lease: Lease.optional(),
});
export type ApplyNote = z.infer<typeof ApplyNote>;

/**
 * Read by the worker that cleans up after a dead one. It is sealed, so only a worker of the same installation can open
 * it.
 */
const RunRecord = z.object({
  v: z.literal([1, 2]),
  /** As `runPaths` takes it. */
  checkout: z.string().nullable().default(null),
  apply: ApplyNote.nullable(),
});
type RunRecord = z.infer<typeof RunRecord>;

export async function readRecord(paths: RunPaths, keys: Keyring): Promise<RunRecord | undefined> {
  const sealed = await unlessMissing(readFile(paths.record));
  const plain = sealed && unseal(keys, RECORD_CONTEXT, sealed);
  return plain && RunRecord.safeParse(JSON.parse(plain.toString())).data;
}

export function writeRecord(paths: RunPaths, keys: Keyring, record: Omit<RunRecord, "v">): void {
  const draft = `${paths.record}.draft`;
  writeFileSync(draft, seal(keys, RECORD_CONTEXT, Buffer.from(JSON.stringify({ v: 2, ...record }))));
  renameSync(draft, paths.record);
}
