import { z } from "zod";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";

export interface Explanation {
  summary: string;
  remedy: string;
  path: readonly PropertyKey[];
}

const KINDS: Readonly<Record<string, string>> = {
  string: "text, in quotes if it starts with `{` or looks like a number",
  number: "a number",
  int: "a whole number",
  boolean: "`true` or `false`",
  array: "a list",
  object: "a mapping of `key: value` lines",
  record: "a mapping of `key: value` lines",
};

/** The remedy for a schema that gives none. It never quotes the input. */
export function defaultRemedy(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") return `Set it to ${KINDS[issue.expected] ?? issue.expected}.`;
  if (issue.code === "invalid_value") return `Set it to ${issue.values.map((v) => code(String(v))).join(" or ")}.`;
  return undefined;
}

/**
 * Reports a problem from inside a refinement or a transform, which may return the result. `predicate` replaces the
 * summary's "is not valid", and `path` leads on from the value that is being checked.
 */
export function refuse(context: z.RefinementCtx, remedy: string, predicate?: string, path: PropertyKey[] = []): never {
  context.addIssue({ code: "custom", message: remedy, path, params: { predicate } });
  return z.NEVER;
}

export function explainIssue(issue: z.core.$ZodIssue, schema: z.ZodType, input: unknown): Explanation[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    const known = keysAt(schema, path);
    return issue.keys.map((key) => ({
      summary: `${nameOf([...path, key])} is not a known key.`,
      remedy: didYouMean(key.replace(/(?<=[a-z])(?=[A-Z])/g, "_"), known) || "Remove it, or check its indentation.",
      path: [...path, key],
    }));
  }
  const own: unknown = issue.code === "custom" ? issue.params?.["predicate"] : undefined;
  const predicate = typeof own === "string" ? own : isMissing(input, path) ? "is missing" : "is not valid";
  const remedy = issue.code === "invalid_key" ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return [{ summary: `${nameOf(path)} ${predicate}.`, remedy, path }];
}

function nameOf(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${shorten(String(step), 60)}`));
  return path.length === 0 ? "The file" : code(steps.join("").replace(/^\./, ""));
}

function isMissing(input: unknown, [step, ...rest]: readonly PropertyKey[]): boolean {
  if (step === undefined) return input === undefined;
  return typeof input === "object" && input !== null && isMissing(Reflect.get(input, step), rest);
}

function keysAt(schema: unknown, path: readonly PropertyKey[]): string[] {
  const [step, ...rest] = path;
  if (schema instanceof z.ZodObject) {
    return step === undefined ? Object.keys(schema.shape) : keysAt(schema.shape[String(step)], rest);
  }
  if (schema instanceof z.ZodArray) return step === undefined ? [] : keysAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return step === undefined ? [] : keysAt(schema.valueType, rest);
  if (schema instanceof z.ZodPipe) return [...keysAt(schema.in, path), ...keysAt(schema.out, path)];
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => keysAt(option, path));
  return schema instanceof z.ZodType && "innerType" in schema.def ? keysAt(schema.def.innerType, path) : [];
}
