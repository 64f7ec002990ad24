import { matches, type AuditFilter } from "../../domain/audit/audit-filter.ts";
import type { Repository } from "../../domain/stacks/repository.ts";
import { messageOf } from "../../domain/text/text.ts";
import { isStoredElsewhere } from "../../protocol/artifacts/artifact-store.ts";
import { ArtifactUnreadable } from "../../protocol/artifacts/artifacts.ts";
import { AuditEntry, formatPosition } from "../../protocol/audit/chain.ts";
import { applyRecord, listingAfter } from "../../protocol/evidence/apply-record.ts";
import {
  EVIDENCE_FORMAT,
  type ApplyListing,
  type EvidenceFiles,
  type Manifest,
} from "../../protocol/evidence/format.ts";
import { jsonFile, signEvidence } from "../../protocol/evidence/signature.ts";
import { parseJson } from "../../protocol/json.ts";
import type { Services } from "../services.ts";

type EvidenceServices = Pick<Services, "store" | "artifacts" | "settings">;

/** A file's content, or why there is none. */
type Part = Buffer | string;

const EXPIRED = "It has passed its retention, or was never stored.";
const RUNNING = "The apply had not ended by the export.";

interface Excerpt {
  entries: (AuditEntry & { line: string })[];
  audit: Manifest["audit"];
}

/** The whole chain is checked, or a signature would cover for an entry that someone has planted or taken out. */
async function excerpt(
  { store }: EvidenceServices,
  repositoryId: number,
  wanted: (line: string) => boolean,
): Promise<Excerpt> {
  const { check, lines } = await store.audit.open(repositoryId);
  const found: (AuditEntry & { line: string; signed: boolean })[] = [];
  const unreadable: string[] = [];
  for await (const { line } of lines) {
    const link = check.add(line);
    if (link === undefined || !wanted(line)) continue;
    const entry = parseJson(AuditEntry, line);
    if (entry === undefined) unreadable.push(`Entry ${link.seq} is in a format that this release does not read.`);
    else found.push({ ...entry, line, signed: link.signed });
  }
  const faults = check.finish().map(({ summary }) => summary);
  return {
    entries: found.filter(({ signed }) => signed || faults.length === 0),
    audit: { head: check.head ? formatPosition(check.head.last) : null, faults: [...faults, ...unreadable] },
  };
}

function appliesIn(entries: readonly AuditEntry[], filter: AuditFilter = {}): ApplyListing[] {
  const applies = new Map<string, ApplyListing>();
  const unwanted = new Set<string>();
  for (const entry of entries) {
    const listing = listingAfter(applies.get(entry.runId ?? ""), entry);
    if (listing === undefined) continue;
    if (!applies.has(listing.run) && !matches(filter, entry)) unwanted.add(listing.run);
    applies.set(listing.run, listing);
  }
  return [...applies.values()].filter(({ run }) => !unwanted.has(run)).toReversed();
}

/** Newest first. A filter is held against each apply's first entry. */
export async function listApplies(
  services: EvidenceServices,
  repositoryId: number,
  filter: AuditFilter = {},
): Promise<{ applies: ApplyListing[]; faults: string[] }> {
  const { entries, audit } = await excerpt(services, repositoryId, (line) => line.includes('"kind":"appl'));
  return { applies: appliesIn(entries, filter), faults: audit.faults };
}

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
  { run, pull }: Pick<ApplyListing, "run" | "pull">,
): Promise<{ manifest: Manifest; files: EvidenceFiles } | undefined> {
  const ofPull = new RegExp(`"pull":${pull}[,}]`);
  const { entries, audit } = await excerpt(services, repository.id, (line) => ofPull.test(line));
  const apply = appliesIn(entries).find((each) => each.run === run);
  if (apply === undefined) return undefined;
  const { record, used, missing } = applyRecord(apply, entries);
  const parts: Record<string, Part> = {
    "apply.json": jsonFile(record),
    "audit.jsonl": Buffer.from(entries.flatMap(({ seq, line }) => (used.has(seq) ? `${line}\n` : [])).join("")),
    "plan.log": await logPart(services, apply.plan),
    "apply.log": apply.outcome === "running" ? RUNNING : await logPart(services, run),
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
