import type { Checked, Problem } from "../../domain/text/problem.ts";
import { plural } from "../../domain/text/text.ts";
import type { PastApply } from "../audit/past-apply.ts";
import { HistoryPage, MAX_PAGE_SIZE } from "../operator-api/replies.ts";
import { filterQuery, type AuditFilter } from "./audit.ts";
import { get } from "./requests.ts";

export interface HistoryQuery extends AuditFilter {
  /** Without it, every page is read. */
  limit?: number | undefined;
  cursor?: string | undefined;
}

/** Newest first. The pages that it took are given as one. */
export async function readHistory(repository: string, query: HistoryQuery): Promise<Checked<HistoryPage>> {
  const applies: PastApply[] = [];
  for (let [cursor, damaged] = [query.cursor, 0]; ;) {
    const left = (query.limit ?? Infinity) - applies.length;
    const paging = { limit: String(Math.min(left, MAX_PAGE_SIZE)), ...(cursor !== undefined && { cursor }) };
    const search = new URLSearchParams({ ...filterQuery(query), ...paging });
    const page = await get(`/repos/${repository}/history?${search.toString()}`, HistoryPage);
    if (!page.ok) return page;
    const { next, unknownStack } = page.value;
    applies.push(...page.value.applies);
    damaged += page.value.damaged;
    if (next === null || applies.length === query.limit)
      return { ok: true, value: { applies, damaged, next, unknownStack } };
    cursor = next;
  }
}

export function damageOf({ damaged }: HistoryPage): Problem[] {
  const summary = `The audit log has a damaged entry for ${plural(damaged, "run")}, which this list lacks.`;
  return damaged === 0 ? [] : [{ summary, remedy: "Run `planlock audit verify`." }];
}
