import { z } from "zod";
import { AppliedVersion } from "../../domain/applies/versions.ts";
import { Limits } from "../../domain/stacks/discovery.ts";
import { Code, Sha } from "../../domain/stacks/stack.ts";
import { Problem } from "../../domain/text/problem.ts";

/**
 * What a rollback goes back to. The server only describes it; the operator's own machine and credentials do the rest.
 */
export const Rollback = z.object({
  /** The stack's id, or a directory for all of its targets. */
  name: z.string(),
  current: AppliedVersion,
  /** Null when Planlock applied nothing earlier, and `code` is the base that the present inputs were merged onto. */
  previous: AppliedVersion.nullable(),
  code: Code,
  /** The pull request that `code` came with, or whose base it is. */
  pull: z.int(),
  gitUrl: z.string(),
  defaultBranch: z.string(),
  tip: Sha,
  limits: Limits,
});
export type Rollback = z.infer<typeof Rollback>;

export const RollbackReply = z.discriminatedUnion("ok", [
  z.object({ ok: z.literal(true), value: Rollback }),
  z.object({ ok: z.literal(false), problems: z.array(Problem) }),
]);
export type RollbackReply = z.infer<typeof RollbackReply>;
