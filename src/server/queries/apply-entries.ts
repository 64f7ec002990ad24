import { resolveName } from "../../domain/commands/selection.ts";
import { formatPosition, type AuditEntry } from "../../protocol/audit/chain.ts";
import { listingAfter } from "../../protocol/evidence/apply-record.ts";
import type { ApplyListing, Manifest } from "../../protocol/evidence/format.ts";
import { entryOf } from "../store/audit-lines.ts";
import type { AuditLog } from "../store/audit-log.ts";

export interface ApplyEntries {
  apply: ApplyListing | undefined;
  /** Those of the apply's pull request, in order. */
  entries: (AuditEntry & { line: string })[];
  /** Every stack that has an apply. */
  stacks: string[];
  audit: Manifest["audit"];
}

/** Follows a log for the apply that a run or a plan names, or else a stack's latest. */
class Choice {
  readonly latest = new Map<string, ApplyListing>();
  readonly #name: string;
  readonly #runs = new Set<string>();
  #byId: ApplyListing | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  add(entry: AuditEntry): void {
    const apply = listingAfter(undefined, entry);
    if (apply === undefined || this.#runs.has(apply.run)) return;
    this.#runs.add(apply.run);
    this.latest.set(apply.stack, apply);
    if ([apply.run, apply.plan].includes(idOf(this.#name))) this.#byId = apply;
  }

  get chosen(): ApplyListing | undefined {
    return this.#byId ?? this.latest.get(resolveName(this.#name, [...this.latest.keys()]) ?? "");
  }
}

function idOf(name: string): string {
  return name.trim().toLowerCase();
}

/** The whole chain is checked, or a signature would cover for an entry that someone has planted or taken out. */
async function readChain(log: AuditLog, repositoryId: number, name: string, pull: number | null | undefined) {
  const { check, lines } = await log.open(repositoryId);
  const [choice, ofPull] = [new Choice(name), new RegExp(`"pull":${pull}[,}]`)];
  const found: (AuditEntry & { line: string; signed: boolean })[] = [];
  const unreadable: string[] = [];
  for await (const { line } of lines) {
    const link = check.add(line);
    const isKept = ofPull.test(line);
    if (link === undefined || !(isKept || link.kind.startsWith("appl"))) continue;
    const entry = entryOf(line);
    if (entry !== undefined) choice.add(entry);
    if (!isKept) continue;
    if (entry === undefined) unreadable.push(`Entry ${link.seq} is in a format that this release does not read.`);
    else found.push({ ...entry, line, signed: link.signed });
  }
  const faults = check.finish().map(({ summary }) => summary);
  return {
    chosen: choice.chosen,
    stacks: [...choice.latest.keys()],
    entries: found.filter(({ signed }) => signed || faults.length === 0),
    audit: { head: check.head ? formatPosition(check.head.last) : null, faults: [...faults, ...unreadable] },
  };
}

/** The index is not signed, so it only guesses whose entries to keep. A wrong guess costs a second reading. */
export async function applyEntries(log: AuditLog, repositoryId: number, name: string): Promise<ApplyEntries> {
  const guess =
    (await log.history.apply(repositoryId, idOf(name))) ??
    (await log.history.applies(repositoryId, { stack: name }, { limit: 1 })).applies[0];
  const first = await readChain(log, repositoryId, name, guess?.pull);
  const { chosen } = first;
  const isEnough = chosen === undefined || chosen.pull === guess?.pull;
  const { entries, stacks, audit } = isEnough ? first : await readChain(log, repositoryId, name, chosen.pull);
  const apply = entries
    .filter(({ runId }) => runId === chosen?.run)
    .reduce<ApplyListing | undefined>((earlier, entry) => listingAfter(earlier, entry) ?? earlier, undefined);
  return { apply, entries, stacks, audit };
}
