import { z } from "zod";
import { RecordedOutputs } from "../../domain/runs/outcome.ts";
import { AuditEntry } from "../audit/chain.ts";

/** What the operating commands read from a server, with the operator token as their bearer. */
export const OPERATOR_PATH = "/api/v1";

const Cursor = z.string().regex(/^\d{1,19}-\d{1,19}$/);

/** A page's `next`, whose fields are the query for the page after it. */
export const PageCursor = z.object({ after: Cursor, until: Cursor });
export type PageCursor = z.infer<typeof PageCursor>;

export const AuditPage = z.object({ events: z.array(AuditEntry), unreadable: z.int(), next: PageCursor.nullable() });
export type AuditPage = z.infer<typeof AuditPage>;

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
