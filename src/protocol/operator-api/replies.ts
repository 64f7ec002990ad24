import { z } from "zod";
import { RecordedOutputs } from "../../domain/runs/outcome.ts";
import { AuditEntry } from "../audit/chain.ts";
import { PastApply } from "../audit/past-apply.ts";

/** What the operating commands read from a server, with the operator token as their bearer. */
export const OPERATOR_PATH = "/api/v1";

/** A place in the log, from a query string or from JSON. */
export const Cursor = z.coerce.number().int().nonnegative();

/** A page's `next`, whose fields are the query for the page after it. */
export const PageCursor = z.object({ after: Cursor, until: Cursor });
export type PageCursor = z.infer<typeof PageCursor>;

export const MAX_PAGE_SIZE = 200;

/** `next` is the `cursor` of the page after it. `unknownStack` says why the `stack` that was asked for chose none. */
const Listing = z.object({ next: z.string().nullable(), unknownStack: z.string().nullable() });

export const AuditPage = Listing.extend({ events: z.array(AuditEntry), unreadable: z.int() });
export type AuditPage = z.infer<typeof AuditPage>;

/** `damaged` counts the applies that are left out, because an entry of theirs is gone or was altered. */
export const HistoryPage = Listing.extend({ applies: z.array(PastApply), damaged: z.int() });
export type HistoryPage = z.infer<typeof HistoryPage>;

/** The log as it is stored. The first page's `head` is the one that goes with the lines. */
export const ChainPage = z.object({
  repositoryId: z.int(),
  head: z.string().nullable(),
  lines: z.array(z.string()),
  next: PageCursor.nullable(),
});
export type ChainPage = z.infer<typeof ChainPage>;

export const OutputsReply = z.object({ stacks: z.array(RecordedOutputs) });
export type OutputsReply = z.infer<typeof OutputsReply>;

/** Each as `OWNER/REPO`. */
export const RepositoriesReply = z.object({ repositories: z.array(z.string()) });
export type RepositoriesReply = z.infer<typeof RepositoriesReply>;

export const ErrorReply = z.object({ error: z.string() });
