import { randomBytes } from "node:crypto";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { parseJson } from "../json.ts";
import type { Report } from "../runs/messages.ts";
import { RunFiles, sealFiles } from "./run-files.ts";
import { openingKeys } from "./run-keys.ts";
import { seal, unseal } from "./seal.ts";

/**
 * A parcel is all that a finished run has to deliver, as it waits in a worker's outbox. It is sealed with the run's key,
 * which the worker forgets. So any worker can pass it on, only a server can open it, and no other run can forge it.
 */

export const PARCEL_NAME = /^([0-9a-f]{12})-[0-9a-f]{12}\.sealed$/;

export interface Parcel<Reported = Report> {
  runId: string;
  /** What was salvaged from a dead worker may have none. */
  report: Reported | null;
  files: RunFiles;
}

const Bytes = z.string().transform((text): Buffer => Buffer.from(text, "base64"));

/** The report is parsed later, so that the files are saved even if it is of another version. */
const Stored = z.discriminatedUnion("v", [
  /** Sealed with `PLANLOCK_KEY`, by a worker that held it. */
  z.object({
    v: z.literal(1),
    parcel: z.object({
      report: z.unknown(),
      log: Bytes,
      erroredState: Bytes.nullable(),
      diff: z.object({ repositoryId: z.int(), compressed: Bytes }).optional(),
    }),
  }),
  z.object({ v: z.literal(2), report: z.unknown(), files: RunFiles }),
]);

export function sealParcel(keys: Keyring, { runId, report, files }: Parcel): { name: string; sealed: Buffer } {
  const name = `${runId}-${randomBytes(6).toString("hex")}.sealed`;
  return { name, sealed: seal(keys, `outbox/${name}`, Buffer.from(JSON.stringify({ v: 2, report, files }))) };
}

/** Undefined for a parcel of another key or a later version. The name says whose it is, as that run's key must open it. */
export async function openParcel(master: Keyring, name: string, sealed: Buffer): Promise<Parcel<unknown> | undefined> {
  const runId = PARCEL_NAME.exec(name)?.[1];
  if (runId === undefined) return undefined;
  const plain = unseal(openingKeys(master, runId), `outbox/${name}`, sealed);
  const stored = plain && parseJson(Stored, plain.toString());
  if (stored?.v !== 1) return stored && { runId, report: stored.report, files: stored.files };
  return { runId, report: stored.parcel.report, files: await sealFiles(master, runId, stored.parcel) };
}
