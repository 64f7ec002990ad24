import type { Repository } from "../../domain/stacks/repository.ts";
import { messageOf } from "../../domain/text/text.ts";
import { isStoredElsewhere } from "../../protocol/artifacts/artifact-store.ts";
import { ArtifactUnreadable } from "../../protocol/artifacts/artifacts.ts";
import { applyRecord } from "../../protocol/evidence/apply-record.ts";
import {
  EVIDENCE_FORMAT,
  type ApplyListing,
  type EvidenceFiles,
  type Manifest,
} from "../../protocol/evidence/format.ts";
import { jsonFile, signEvidence } from "../../protocol/evidence/signature.ts";
import type { Services } from "../services.ts";
import type { ApplyEntries } from "./apply-entries.ts";

type EvidenceServices = Pick<Services, "store" | "artifacts" | "settings">;

/** A file's content, or why there is none. */
type Part = Buffer | string;

const EXPIRED = "It has passed its retention, or was never stored.";
const RUNNING = "The apply had not ended by the export.";

/** An outage throws, so that nothing is signed as missing that is only out of reach. */
async function logPart({ artifacts }: EvidenceServices, runId: string | null): Promise<Part> {
  try {
    return (runId === null ? undefined : await artifacts.readLog(runId)) ?? EXPIRED;
  } catch (error) {
    if (error instanceof ArtifactUnreadable || isStoredElsewhere(error)) return messageOf(error);
    throw error;
  }
}

async function outputsPart(
  { store }: EvidenceServices,
  repositoryId: number,
  { run, outcome }: ApplyListing,
): Promise<Part> {
  if (outcome !== "applied") return outcome === "running" ? RUNNING : "Only a successful apply records outputs.";
  const recorded = await store.runResults.applyOutputs(repositoryId, run);
  if (recorded === "unreadable") return new ArtifactUnreadable("outputs").message;
  return recorded === undefined ? EXPIRED : jsonFile(recorded.outputs);
}

export async function exportEvidence(
  services: EvidenceServices,
  repository: Repository,
  apply: ApplyListing,
  { entries, audit }: Pick<ApplyEntries, "entries" | "audit">,
): Promise<{ manifest: Manifest; files: EvidenceFiles }> {
  const { record, used, missing } = applyRecord(apply, entries);
  const parts: Record<string, Part> = {
    "apply.json": jsonFile(record),
    "audit.jsonl": Buffer.from(entries.flatMap(({ seq, line }) => (used.has(seq) ? `${line}\n` : [])).join("")),
    "plan.log": await logPart(services, apply.plan),
    "apply.log": apply.outcome === "running" ? RUNNING : await logPart(services, apply.run),
    "outputs.json": await outputsPart(services, repository.id, apply),
  };
  const contents = new Map<string, Buffer>();
  for (const [name, part] of Object.entries(parts)) {
    if (typeof part === "string") missing.push({ what: name, why: part });
    else contents.set(name, part);
  }
  const manifest: Manifest = {
    format: EVIDENCE_FORMAT,
    repository: { id: repository.id, name: `${repository.owner}/${repository.name}` },
    apply,
    exportedAt: new Date().toISOString(),
    audit,
    files: [...contents.keys()],
    missing,
  };
  return { manifest, files: signEvidence(services.settings.keys, manifest, contents) };
}
