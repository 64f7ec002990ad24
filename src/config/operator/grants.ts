import { z } from "zod";
import { grantFault, grantGlob } from "../../domain/glob/glob.ts";
import { checkGlob, list, text } from "../../domain/settings/values.ts";
import { stackGlob } from "../repository/stack-ids.ts";
import { pattern } from "../yaml/fields.ts";

export const Phase = z.enum(["plan", "apply"], "Give `plan`, `apply` or both.");
export type Phase = z.infer<typeof Phase>;

/** Who may have a secret or an identity. */
export interface Grant {
  repos: string[];
  /** Globs over stack paths. */
  stacks: string[];
  phases: Phase[];
}

export function repositories(shape: RegExp, remedy: string): z.ZodType<string[]> {
  return list(text.refine((name) => shape.test(name), remedy));
}

export const repositoryGlobs = repositories(
  /^[\w*-]+\/[\w.*-]+$/,
  "Write `OWNER/REPO`, with `*` for any part of either.",
).refine((globs) => globs.length > 0, "Name at least one repository.");

export const grantKeys = {
  repos: repositoryGlobs,
  stacks: list(pattern(text).superRefine(checkGlob(grantFault))).default(["**"]),
  phases: list(Phase).default(["plan", "apply"]),
};

/** The last pattern to match decides, and `!` excludes. */
export function coversStack({ stacks }: Grant, stack: { path: string; target?: { name: string } | null }): boolean {
  const decisive = stacks.findLast((each) => {
    const matches = each.startsWith("!") ? stackGlob(each.slice(1)) : stackGlob(each, grantGlob);
    return matches(stack.path, stack.target?.name ?? null);
  });
  return decisive !== undefined && !decisive.startsWith("!");
}
