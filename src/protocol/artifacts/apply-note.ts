import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import { parseJson } from "../json.ts";
import { Lease, RunId } from "../runs/messages.ts";
import { runKeys } from "./run-keys.ts";
import { seal, unseal } from "./seal.ts";

/**
 * An apply leaves a note in its directory for the worker that would have to salvage it. The note is sealed with the
 * run's key, so that worker asks a server to open it.
 */

const CONTEXT = "run-directory";

/** `secrets` are what to redact from its output, which the worker that salvages it could not know. */
const ApplyNote = z.object({
  runId: RunId,
  stackPath: z.string(),
  secrets: z.array(z.string()),
  lease: Lease.optional(),
});
export type ApplyNote = z.infer<typeof ApplyNote>;

/** Workers that held `PLANLOCK_KEY` sealed one with it for every directory, also with no `apply`. */
export const OpenedNote = z.object({
  v: z.literal([1, 2]),
  /** As `runPaths` takes it. */
  checkout: z.string().nullable().default(null),
  apply: ApplyNote.nullable(),
});
export type OpenedNote = z.infer<typeof OpenedNote>;

/** `runId` is absent when `PLANLOCK_KEY` sealed it. `sealed` is base64. */
export const SealedNote = z.object({ runId: RunId.optional(), sealed: z.string() });
export type SealedNote = z.infer<typeof SealedNote>;

export function sealNote(keys: Keyring, checkout: string | null, apply: ApplyNote): SealedNote {
  const plain = Buffer.from(JSON.stringify({ v: 2, checkout, apply }));
  return { runId: apply.runId, sealed: seal(keys, CONTEXT, plain).toString("base64") };
}

/** Undefined for another installation's, and for one that names another run than the one whose key sealed it. */
export function openNote(master: Keyring, { runId, sealed }: SealedNote): OpenedNote | undefined {
  const keys = runId === undefined ? master : runKeys(master, runId);
  const plain = unseal(keys, CONTEXT, Buffer.from(sealed, "base64"));
  const note = plain && parseJson(OpenedNote, plain.toString());
  return runId === undefined || note?.apply?.runId === runId ? note : undefined;
}
