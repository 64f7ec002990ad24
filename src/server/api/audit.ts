import { Hono, type Context } from "hono";
import { z } from "zod";
import { AuditFilter, matches } from "../../domain/audit/audit-filter.ts";
import { AuditEntry, parseLine } from "../../protocol/audit/chain.ts";
import { PageCursor, type AuditPage, type ChainPage } from "../../protocol/operator-api/replies.ts";
import type { Services } from "../services.ts";
import { inRepository } from "./repository.ts";

const OptionalBookmark = z.union([
  PageCursor,
  z.object({ after: z.undefined().optional() }).transform(() => undefined),
]);

export function badQuery(context: Context, error: z.ZodError): Response {
  return context.json({ error: `The query is not valid. ${z.prettifyError(error)}` }, 400);
}

export function auditRoutes({ store }: Pick<Services, "store">): Hono {
  return new Hono()
    .get(
      "/repos/:owner/:repo/audit",
      inRepository(store, async ({ id }, context) => {
        const [from, filter] = [
          OptionalBookmark.safeParse(context.req.query()),
          AuditFilter.safeParse(context.req.query()),
        ];
        if (!from.success) return badQuery(context, from.error);
        if (!filter.success) return badQuery(context, filter.error);
        const { lines, next } = await store.audit.page(id, from.data);
        const entries = lines.flatMap(({ line }) => parseLine(AuditEntry, line) ?? []);
        const events = entries.filter((entry) => matches(filter.data, entry));
        return context.json({ events, unreadable: lines.length - entries.length, next } satisfies AuditPage);
      }),
    )
    .get(
      "/repos/:owner/:repo/audit/chain",
      inRepository(store, async ({ id }, context) => {
        const from = OptionalBookmark.safeParse(context.req.query());
        if (!from.success) return badQuery(context, from.error);
        const { head, lines, next } = await store.audit.page(id, from.data);
        return context.json({ repositoryId: id, head, lines: lines.map(({ line }) => line), next } satisfies ChainPage);
      }),
    );
}
