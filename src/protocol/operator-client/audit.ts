import type { z } from "zod";
import { operatorAccess } from "../../config/environment/environment.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { type AuditEntry, ChainKeys, type Position } from "../audit/chain.ts";
import { ChainCheck } from "../audit/chain-check.ts";
import { AuditPage, type PageCursor, ChainPage } from "../operator-api/replies.ts";
import { get } from "./requests.ts";

export interface AuditFilter {
  pull?: number;
  stack?: string;
  person?: string;
  kind?: string[];
  since?: number;
  until?: number;
}

export function filterQuery({ pull, stack, person, kind, since, until }: AuditFilter): Record<string, string> {
  const given = Object.entries({ pull, stack, person, kind, since, before: until });
  return Object.fromEntries(given.flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])));
}

/** Gives each page to `take`, and the first one back. */
async function readPages<Page extends { next: PageCursor | null }>(
  repository: string,
  source: { path: string; schema: z.ZodType<Page>; query?: Record<string, string> },
  take: (page: Page, isFirst: boolean) => Promise<void> | void,
): Promise<Checked<Page>> {
  const read = (from: PageCursor | null): Promise<Checked<Page>> => {
    const query = new URLSearchParams({ ...source.query, ...from });
    return get(`/repos/${repository}/${source.path}?${query.toString()}`, source.schema);
  };
  const first = await read(null);
  for (let page = first; ; page = await read(page.value.next)) {
    if (!page.ok) return page;
    await take(page.value, page === first);
    if (page.value.next === null) return first;
  }
}

/** Gives the entries to `take` a page at a time. Those that the server cannot read are only counted. */
export async function listEntries(
  repository: string,
  filter: AuditFilter,
  take: (entries: readonly AuditEntry[]) => Promise<void> | void,
): Promise<Checked<{ unreadable: number }>> {
  let unreadable = 0;
  const read = await readPages(repository, { path: "audit", schema: AuditPage, query: filterQuery(filter) }, (page) => {
    unreadable += page.unreadable;
    return take(page.events);
  });
  return read.ok ? { ok: true, value: { unreadable } } : read;
}

/** The lines are the stored ones, byte for byte, so a damaged log gives an export that fails in the same places. */
export async function exportLog(
  repository: string,
  write: (lines: readonly string[]) => Promise<void>,
): Promise<Checked<unknown>> {
  const read = await readPages(repository, { path: "audit/chain", schema: ChainPage }, ({ head, lines }, isFirst) =>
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
  const read = await readPages(repository, { path: "audit/chain", schema: ChainPage }, (page, isFirst) => {
    if (isFirst) check = new ChainCheck(keys, page.head, { repositoryId: page.repositoryId, noted });
    for (const line of page.lines) check.add(line);
  });
  return read.ok ? { ok: true, value: check } : read;
}
