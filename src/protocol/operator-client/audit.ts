import { operatorAccess } from "../../config/environment/environment.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { type AuditEntry, ChainKeys, type Position } from "../audit/chain.ts";
import { ChainCheck } from "../audit/chain-check.ts";
import { AuditPage, type PageCursor, ChainPage, MAX_PAGE_SIZE } from "../operator-api/replies.ts";
import { get } from "./requests.ts";

export interface AuditFilter {
  pull?: number;
  stack?: string;
  person?: string;
  kind?: string[];
  outcome?: string[];
  since?: number;
  until?: number;
}

export function filterQuery({ pull, stack, person, kind, outcome, since, until }: AuditFilter): Record<string, string> {
  const given = Object.entries({ pull, stack, person, kind, outcome, since, before: until });
  return Object.fromEntries(given.flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])));
}

/** Gives each page to `take`, and the first one back. */
async function readChain(
  repository: string,
  take: (page: ChainPage, isFirst: boolean) => Promise<void> | void,
): Promise<Checked<ChainPage>> {
  const read = (from: PageCursor | null): Promise<Checked<ChainPage>> =>
    get(`/repos/${repository}/audit/chain${from ? `?after=${from.after}&until=${from.until}` : ""}`, ChainPage);
  const first = await read(null);
  for (let page = first; ; page = await read(page.value.next)) {
    if (!page.ok) return page;
    await take(page.value, page === first);
    if (page.value.next === null) return first;
  }
}

/** Gives the entries to `take` a page at a time, oldest first. Those that the server cannot read are only counted. */
export async function listEntries(
  repository: string,
  filter: AuditFilter,
  take: (entries: readonly AuditEntry[]) => Promise<void> | void,
): Promise<Checked<Pick<AuditPage, "unreadable" | "unknownStack">>> {
  const query = new URLSearchParams({ ...filterQuery(filter), limit: String(MAX_PAGE_SIZE) });
  for (let unreadable = 0; ;) {
    const page = await get(`/repos/${repository}/audit?${query.toString()}`, AuditPage);
    if (!page.ok) return page;
    const { events, next, unknownStack } = page.value;
    unreadable += page.value.unreadable;
    await take(events);
    if (next === null) return { ok: true, value: { unreadable, unknownStack } };
    query.set("cursor", next);
  }
}

/** The lines are the stored ones, byte for byte, so a damaged log gives an export that fails in the same places. */
export async function exportLog(
  repository: string,
  write: (lines: readonly string[]) => Promise<void>,
): Promise<Checked<unknown>> {
  const read = await readChain(repository, ({ head, lines }, isFirst) =>
    write(isFirst && head !== null ? [head, ...lines] : lines),
  );
  const isEmpty = read.ok && read.value.head === null && read.value.lines.length === 0;
  return isEmpty ? refusal("That repository's audit log has no entries to export.", "") : read;
}

export function chainKeys(): Checked<ChainKeys> {
  const access = operatorAccess(process.env);
  return access.ok ? { ok: true, value: new ChainKeys(access.value.keys) } : access;
}

export async function checkLive(keys: ChainKeys, repository: string, noted?: Position): Promise<Checked<ChainCheck>> {
  let check = new ChainCheck(keys, null);
  const read = await readChain(repository, (page, isFirst) => {
    if (isFirst) check = new ChainCheck(keys, page.head, { repositoryId: page.repositoryId, noted });
    for (const line of page.lines) check.add(line);
  });
  return read.ok ? { ok: true, value: check } : read;
}
