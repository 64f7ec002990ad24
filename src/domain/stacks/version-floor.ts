import { z } from "zod";

/**
 * What the default branch asks of the programs that run a stack, or run the stack whose state it takes over. A pull
 * request gets no release that is older than the one which this leads to. Only a worker can tell which that is.
 */
export const VersionFloor = z.object({
  /** Each a version or a range. */
  tofu: z.string().optional(),
  terraform: z.string().optional(),
  terragrunt: z.string().optional(),
  /** Each `required_version` in the stack's modules, as far as they are in the repository. */
  required: z.array(z.string()).optional(),
  /** The pull request changes a pin, a version file or a constraint. */
  repinned: z.literal(true).optional(),
  /** It changes nothing else, so a constraint that `init` finds in a downloaded module is the default branch's too. */
  sameCode: z.literal(true).optional(),
  /** The default branch has no such stack, or runs it with another binary. The release that last wrote its state counts. */
  isNew: z.literal(true).optional(),
});
export type VersionFloor = z.infer<typeof VersionFloor>;

/** A program that the pull request would have had in an older release. Each is a label such as "tofu 1.11.5". */
export const RefusedDowngrade = z.object({ asked: z.string(), ran: z.string() });
export type RefusedDowngrade = z.infer<typeof RefusedDowngrade>;
