import { Hono } from "hono";
import { z } from "zod";
import { AuditFilter, matches } from "../../domain/audit/audit-filter.ts";
import { AuditEntry } from "../../protocol/audit/chain.ts";
import { parseJson } from "../../protocol/json.ts";
import { PageCursor, type AuditPage, type ChainPage } from "../../protocol/operator-api/replies.ts";
import type { Services } from "../services.ts";
import { badQuery, findRepository } from "./middleware.ts";

const OptionalCursor = z.union([PageCursor, z.object({ after: z.undefined().optional() }).transform(() => undefined)]);

export function auditRoutes(services: Pick<Services, "store">): Hono {
  const { store } = services;
  const found = findRepository(services);
  return new Hono()
    .get("/repos/:owner/:repo/audit", found, async (context) => {
      const { id } = context.var.repository;
      const from = OptionalCursor.safeParse(context.req.query());
      const filter = AuditFilter.safeParse(context.req.query());
      if (!from.success) return badQuery(from.error);
      if (!filter.success) return badQuery(filter.error);
      const { lines, next } = await store.audit.page(id, from.data);
      const entries = lines.flatMap(({ line }) => parseJson(AuditEntry, line) ?? []);
      const events = entries.filter((entry) => matches(filter.data, entry));
      return context.json({ events, unreadable: lines.length - entries.length, next } satisfies AuditPage);
    })
    .get("/repos/:owner/:repo/audit/chain", found, async (context) => {
      const { id } = context.var.repository;
      const from = OptionalCursor.safeParse(context.req.query());
      if (!from.success) return badQuery(from.error);
      const { head, lines, next } = await store.audit.page(id, from.data);
      return context.json({ repositoryId: id, head, lines: lines.map(({ line }) => line), next } satisfies ChainPage);
    });
}
