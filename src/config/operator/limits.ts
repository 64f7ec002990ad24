import { z } from "zod";
import { count } from "../../domain/settings/values.ts";

/** What one run may use. `memory` and `disk` are in bytes, and each thread counts among `processes`. */
export interface RunLimits {
  memory: number;
  disk: number;
  processes: number;
}

export const DEFAULT_RUN_LIMITS: RunLimits = { memory: 4 * 2 ** 30, disk: 20 * 2 ** 30, processes: 1024 };

const SIZE_REMEDY = "Set it to a size with a unit, such as `512MiB`, `4GiB` or `1.5GB`, from 1MiB to 1000TiB.";

/** As in Kubernetes, `Gi` is a power of 1024 and `G` one of 1000. A bare number is refused, as `4096` could be either bytes or MiB. */
function bytesOf(text: string): number {
  const [, number, prefix = "", binary] =
    /^(\d+(?:\.\d+)?|\.\d+)\s*([kmgt])(i)?b?$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.round(Number(number) * (binary === undefined ? 1000 : 1024) ** ("kmgt".indexOf(prefix) + 1));
}

const size = z
  .string(SIZE_REMEDY)
  .transform(bytesOf)
  .refine((bytes) => bytes >= 1e6 && bytes <= 1000 * 2 ** 40, SIZE_REMEDY);

const each = z.strictObject(
  { memory: size.optional(), disk: size.optional(), processes: count(1, 1_000_000).optional() },
  "Give `memory`, `disk` or `processes`, as in `limits: {memory: 8GiB}`, or set it to `none`.",
);

/** Null is the operator's `none`. A key with nothing under it leaves the defaults. */
export const limits: z.ZodType<RunLimits | null> = z
  .preprocess((value) => (value === "none" ? null : (value ?? {})), each.nullable())
  .transform(
    (given) =>
      given && {
        memory: given.memory ?? DEFAULT_RUN_LIMITS.memory,
        disk: given.disk ?? DEFAULT_RUN_LIMITS.disk,
        processes: given.processes ?? DEFAULT_RUN_LIMITS.processes,
      },
  );
