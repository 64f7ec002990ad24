import { z } from "zod";
import { ApplyOutcome } from "../../domain/audit/applies.ts";

/** An export's files. Auditors keep them for years, so a change to any of this raises `EVIDENCE_FORMAT`. */
export const EVIDENCE_FORMAT = 1;

export const MANIFEST_FILE = "manifest.json";
export const SUMS_FILE = "SHA256SUMS";
export const SIGNATURE_FILE = "SHA256SUMS.sig";

export type EvidenceFiles = ReadonlyMap<string, Buffer>;

export const ApplyListing = z.object({
  run: z.string(),
  plan: z.string().nullable(),
  stack: z.string(),
  pull: z.int().nullable(),
  by: z.string().nullable(),
  at: z.iso.datetime(),
  outcome: ApplyOutcome,
});
export type ApplyListing = z.infer<typeof ApplyListing>;

export const Missing = z.object({ what: z.string(), why: z.string() });
export type Missing = z.infer<typeof Missing>;

export const Manifest = z.object({
  format: z.literal(EVIDENCE_FORMAT),
  repository: z.object({ id: z.int(), name: z.string() }),
  apply: ApplyListing,
  exportedAt: z.iso.datetime(),
  /** The audit log that it was made from. */
  audit: z.object({ head: z.string().nullable(), faults: z.array(z.string()) }),
  files: z.array(z.string()),
  missing: z.array(Missing),
});
export type Manifest = z.infer<typeof Manifest>;

const FileName = z.string().regex(/^\w[\w.-]*$/);

export const EvidenceReply = z.object({ manifest: Manifest, files: z.record(FileName, z.base64()) });
export type EvidenceReply = z.infer<typeof EvidenceReply>;

/** Public keys as PEM, from the one that signs now. */
export const KeysReply = z.object({ keys: z.array(z.string()).min(1) });
export type KeysReply = z.infer<typeof KeysReply>;
