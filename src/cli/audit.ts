import { once } from "node:events";
import type { z } from "zod";
import { refusal, type Checked } from "../domain/text/problem.ts";
import type { AuditEntry } from "../protocol/audit/chain.ts";
import { AuditPage, ChainPage, type PageCursor } from "../protocol/operator-api/replies.ts";
import { chooseRepository, get, printTable } from "./api.ts";
import { refuse } from "./problems.ts";
import type { FilterOptions } from "./record-commands.ts";

export function filterQuery({ pull, stack, person, kind, since, until }: FilterOptions): Record<string, string> {
  const given = Object.entries({ pull, stack, person, kind, since, before: until });
  return Object.fromEntries(given.flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])));
}

/** Gives each page to `take`, and the first one back. */
export async function readPages<Page extends { next: PageCursor | null }>(
  name: string | undefined,
  source: { path: string; schema: z.ZodType<Page>; query?: Record<string, string> },
  take: (page: Page, isFirst: boolean) => Promise<void> | void,
): Promise<Checked<Page>> {
  const repository = await chooseRepository(name);
  if (!repository.ok) return repository;
  const read = (from: PageCursor | null): Promise<Checked<Page>> => {
    const query = new URLSearchParams({ ...source.query, ...from });
    return get(`/repos/${repository.value}/${source.path}?${query.toString()}`, source.schema);
  };
  const first = await read(null);
  for (let page = first; ; page = await read(page.value.next)) {
    if (!page.ok) return page;
    await take(page.value, page === first);
    if (page.value.next === null) return first;
  }
}

async function printLines(lines: readonly string[]): Promise<void> {
  if (!process.stdout.write(lines.map((line) => `${line}\n`).join(""))) await once(process.stdout, "drain");
}

function auditRow({ seq, at, pull, kind, actor, stackId, planId, runId, detail }: AuditEntry): string[] {
  return [
    String(seq),
    new Date(at).toISOString(),
    pull === null ? "" : `#${pull}`,
    kind,
    actor ?? "",
    stackId ?? "",
    runId ?? planId ?? "",
    detail ?? "",
  ];
}

export async function runAudit(name: string | undefined, options: FilterOptions): Promise<number> {
  const rows: string[][] = [];
  let unreadable = 0;
  const read = await readPages(
    name,
    { path: "audit", schema: AuditPage, query: filterQuery(options) },
    async (page) => {
      unreadable += page.unreadable;
      if (options.json) await printLines(page.events.map((event) => JSON.stringify(event)));
      else rows.push(...page.events.map(auditRow));
    },
  );
  if (!read.ok) return refuse(read.problems);
  if (!options.json) printTable(["Entry", "Time", "Pull", "Event", "Who", "Stack", "Plan or run", "Detail"], rows);
  if (unreadable === 0) return 0;
  const summary = `The server cannot read ${unreadable} of the log's entries, so they are not listed.`;
  return refuse([{ summary, remedy: "Run `planlock audit verify`. If a newer release wrote them, upgrade." }]);
}

/** The lines are the stored ones, byte for byte, so a damaged log gives an export that fails in the same places. */
export async function runAuditExport(name: string | undefined): Promise<number> {
  const read = await readPages(name, { path: "audit/chain", schema: ChainPage }, ({ head, lines }, isFirst) =>
    printLines(isFirst && head !== null ? [head, ...lines] : lines),
  );
  const isEmpty = read.ok && read.value.head === null && read.value.lines.length === 0;
  const result = isEmpty ? refusal("That repository's audit log has no entries to export.", "") : read;
  return result.ok ? 0 : refuse(result.problems);
}
