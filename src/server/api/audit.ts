import { Hono } from "hono";
import { z } from "zod";
import { ApplyFilter, AuditFilter } from "../../domain/audit/audit-filter.ts";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";
import {
  MAX_PAGE_SIZE,
  PageCursor,
  type AuditPage,
  type ChainPage,
  type HistoryPage,
} from "../../protocol/operator-api/replies.ts";
import type { Services } from "../services.ts";
import type { NoStack } from "../store/audit-stacks.ts";
import { badQuery, findRepository } from "./middleware.ts";

const OptionalCursor = z.union([PageCursor, z.object({ after: z.undefined().optional() }).transform(() => undefined)]);

function pagingOf(order: "newest" | "oldest") {
  return {
    limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(50),
    cursor: z
      .string()
      .regex(/^\d{1,15}$/, "Give the `next` of an earlier page.")
      .transform(Number)
      .optional(),
    order: z.enum(["newest", "oldest"]).default(order),
  };
}

// A mistyped filter that was ignored would pass for an answer.
const AuditQuery = AuditFilter.extend(pagingOf("oldest")).strict();
const HistoryQuery = ApplyFilter.extend(pagingOf("newest")).strict();

function listing(stack = "", { next, noStack }: { next: number | null; noStack?: NoStack }) {
  const typed = code(shorten(stack, 120));
  const unknownStack =
    noStack?.why === "no-match"
      ? `The audit log names no stack that matches ${typed}. ${didYouMean(stack, noStack.known)}`.trim()
      : null;
  return { next: next === null ? null : String(next), unknownStack };
}

function tooCostly(): Response {
  return Response.json({ error: "That pattern takes too long to match. Give a simpler one." }, { status: 400 });
}

export function auditRoutes(services: Pick<Services, "store">): Hono {
  const { audit } = services.store;
  const found = findRepository(services);
  return new Hono()
    .get("/repos/:owner/:repo/history", found, async (context) => {
      const query = HistoryQuery.safeParse(context.req.query());
      if (!query.success) return badQuery(query.error);
      const { limit, cursor, order, ...filter } = query.data;
      const page = await audit.history.applies(context.var.repository.id, filter, { limit, cursor, order });
      if (page.noStack?.why === "too-costly") return tooCostly();
      const { applies, damaged } = page;
      return context.json({ applies, damaged, ...listing(filter.stack, page) } satisfies HistoryPage);
    })
    .get("/repos/:owner/:repo/audit", found, async (context) => {
      const query = AuditQuery.safeParse(context.req.query());
      if (!query.success) return badQuery(query.error);
      const { limit, cursor, order, ...filter } = query.data;
      const page = await audit.history.entries(context.var.repository.id, filter, { limit, cursor, order });
      if (page.noStack?.why === "too-costly") return tooCostly();
      const { entries: events, unreadable } = page;
      return context.json({ events, unreadable, ...listing(filter.stack, page) } satisfies AuditPage);
    })
    .get("/repos/:owner/:repo/audit/chain", found, async (context) => {
      const { id } = context.var.repository;
      const from = OptionalCursor.safeParse(context.req.query());
      if (!from.success) return badQuery(from.error);
      const { head, lines, next } = await audit.page(id, from.data);
      return context.json({ repositoryId: id, head, lines: lines.map(({ line }) => line), next } satisfies ChainPage);
    });
}
