import { z } from "zod";
import { AuditEvent } from "../core/audit.ts";
import { RecordedOutputs } from "../core/outcome.ts";

/** What the operating commands read from a server, with the operator token as their bearer. */
export const OPERATOR_PATH = "/api/v1";

export const AuditPage = z.object({ events: z.array(AuditEvent), next: z.string().nullable() });
export type AuditPage = z.infer<typeof AuditPage>;

export const OutputsReply = z.object({ stacks: z.array(RecordedOutputs) });
export type OutputsReply = z.infer<typeof OutputsReply>;

/** Each as `OWNER/REPO`. */
export const RepositoriesReply = z.object({ repositories: z.array(z.string()) });
export type RepositoriesReply = z.infer<typeof RepositoriesReply>;

export const ErrorReply = z.object({ error: z.string() });
