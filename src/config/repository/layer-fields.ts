import { z } from "zod";
import { globFault } from "../../domain/glob/glob.ts";
import { checkGlob, list, text } from "../../domain/settings/values.ts";
import { MAX_TARGETS, TARGET_NAME } from "../../domain/stacks/target-limits.ts";
import { pattern, uniqueNames, byName, variableName, isSecure } from "../yaml/fields.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { leavesRoot, tidyPath } from "./patterns.ts";
import { BUILT_IN, type Target } from "./placeholders.ts";

/** The values that give a directory its targets, its package and its place among other stacks. */

const MAX_LABELS = 50;
const MAX_INPUTS = 200;

const labelName = z
  .string()
  .regex(/^[A-Za-z_][\w-]{0,62}$/, "Use up to 63 letters, digits, `_` and `-` in a label's name, from a letter.")
  .refine((name) => !BUILT_IN.includes(name), "Rename the label: a built-in placeholder has this name.");

export const labelValue = z.preprocess((value) => (typeof value === "boolean" ? String(value) : value), text);

const labels = byName(labelName, labelValue, MAX_LABELS, "labels");

const targetName = text.refine(
  (name) => TARGET_NAME.test(name),
  "Use up to 63 letters, digits, `.`, `_` and `-` in a target's name, from a letter or a digit.",
);

const target = z.preprocess(
  (value) => (typeof value === "string" || typeof value === "number" ? { name: value } : value),
  z.strictObject({ name: targetName, labels: labels.default({}) }),
);

export const targets: z.ZodType<Target[]> = list(target)
  .refine((all) => all.length <= MAX_TARGETS, `List at most ${MAX_TARGETS} targets.`)
  .superRefine(uniqueNames("target"));

export const stackPattern = pattern(text).refine(
  (name) => !name.startsWith("!"),
  "Remove the `!`, and name the stacks that are meant.",
);

const stackName = pattern(text).refine(
  (name) => !/^!|[*?]/.test(name),
  "Name one directory, or one target as `dir@target`, without wildcards.",
);

export const outputName = text.refine(
  (name) => /^[\p{L}_][\p{L}\p{M}\p{N}_-]*$/u.test(name),
  "Give the name of an output: letters, digits, `_` and `-`.",
);

const REF_REMEDY = "Write `{from: STACK, output: NAME}`.";
const refError = (issue: z.core.$ZodRawIssue): string | undefined =>
  issue.code === "invalid_type" ? REF_REMEDY : undefined;

const outputRef = z.strictObject({ from: stackName, output: outputName }, { error: refError });
export type OutputName = z.infer<typeof outputRef>;

const LIST_REMEDY = "Write `workspaces`, `{workspaces: [PATTERN]}` or `{from: STACK, output: NAME}`.";

/** No pattern means every workspace. */
export type TargetsFrom = OutputName | { workspaces: string[] };

export const targetsFrom: z.ZodType<TargetsFrom> = z
  .preprocess(
    (value) => (value === "workspaces" ? { workspaces: [] } : value),
    z.strictObject(
      {
        from: stackName.optional(),
        output: outputName.optional(),
        workspaces: list(text.superRefine(checkGlob(globFault)), 100).optional(),
      },
      { error: (issue) => (issue.code === "invalid_type" ? LIST_REMEDY : undefined) },
    ),
  )
  .transform(({ from, output, workspaces }, context): TargetsFrom => {
    if (workspaces === undefined && from !== undefined && output !== undefined) return { from, output };
    if (workspaces !== undefined && from === undefined && output === undefined) return { workspaces };
    return refuse(context, LIST_REMEDY);
  });

/** Null takes away what an earlier entry gave. */
export const inputs = byName(variableName, outputRef.nullable(), MAX_INPUTS, "inputs");

const URL_REMEDY = "Give the `https://` address of a .tgz. Plain `http://` is for loopback alone.";

/** No message quotes the address, which may hold a credential. */
const packageUrl = z
  .string(URL_REMEDY)
  .max(2000, "Keep it under 2,000 characters.")
  .superRefine((address, context) => {
    const url = /[\s{}]/.test(address) ? null : URL.parse(address);
    if (url === null || !isSecure(url)) refuse(context, URL_REMEDY);
    else refuseCredentials(url, context);
  });

export function refuseCredentials(url: URL, context: z.RefinementCtx): void {
  if (url.username + url.password === "" && ![...url.searchParams.keys()].some(isCredential)) return;
  refuse(context, "Take it out: the address is stored and shown. If it was real, revoke it.", "holds a credential");
}

export function isCredential(parameter: string): boolean {
  return /token|secret|password|credential|signature|api[_-]?key|^(sig|auth)$/i.test(parameter);
}

const SHA_REMEDY = "Give the 64 hexadecimal digits that `sha256sum` prints for the file.";

export const source = z.strictObject({
  url: packageUrl,
  sha256: z
    .string(SHA_REMEDY)
    .regex(/^(sha256:)?[\da-f]{64}$/i, SHA_REMEDY)
    .transform((digits) => digits.slice(-64).toLowerCase()),
  module_dir: text
    .refine((path) => !/^[/\\]|\p{Cc}/u.test(path) && !leavesRoot(tidyPath(path)), "Give a directory in the package.")
    .transform(tidyPath)
    .optional(),
});
