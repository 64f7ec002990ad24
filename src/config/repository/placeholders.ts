import type { z } from "zod";
import { code, didYouMean } from "../../domain/text/text.ts";
import { refuse } from "../yaml/schema-issues.ts";
import { stackId } from "./stack-ids.ts";

export type Json = z.core.util.JSONType;

export interface Target {
  name: string;
  labels: Record<string, string>;
}

/** What fills one stack's placeholders. */
export interface Placeholders {
  /** The stack's directory. `{stack}` gives its id, which has the target in it. */
  stack: string;
  owner: string;
  repo: string;
  target?: Target | null;
}

export const BUILT_IN: readonly string[] = ["stack", "owner", "repo", "target"];

/** Only a bare word in braces is a placeholder, so JSON, `${shell}` variables and `{a,b}` globs pass through. */
const PLACEHOLDER = /\{\{([A-Za-z_][\w-]*)\}\}|(\$?)\{([A-Za-z_][\w-]*)\}/g;

/** In a probe's address alone. The worker fills it in. */
export const OUTPUT_PLACEHOLDER = /\{output\.([\p{L}_][\p{L}\p{M}\p{N}_-]*)\}/gu;

export function valueOf(word: string, { stack, owner, repo, target }: Placeholders): string | undefined {
  if (word === "stack") return stackId(stack, target?.name ?? null);
  if (word === "owner") return owner;
  if (word === "repo") return repo;
  if (word === "target") return target?.name;
  return target && Object.hasOwn(target.labels, word) ? target.labels[word] : undefined;
}

export function fill(text: string, values: Placeholders): string {
  return text.replace(PLACEHOLDER, (match, escaped: string | undefined, dollar: string, word: string) => {
    if (escaped !== undefined) return `{${escaped}}`;
    return dollar === "$" ? match : (valueOf(word, values) ?? match);
  });
}

/** The spelling that `fill` turns back into this text. */
export function asText(text: string): string {
  return text.replace(/\{[A-Za-z_][\w-]*\}/g, "{$&}");
}

export function mapTexts(value: Json, change: (text: string) => string): Json {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

export function fillEach(mapping: Readonly<Record<string, Json>>, values: Placeholders): Record<string, Json> {
  const filled = (text: string): string => fill(text, values);
  return Object.fromEntries(Object.entries(mapping).map(([key, value]) => [key, mapTexts(value, filled)]));
}

export interface Use {
  word: string;
  form: "plain" | "after-dollar" | "unquoted";
  path: PropertyKey[];
}

/** Everything in a value that is, or may be meant as, a placeholder. */
export function usesIn(value: unknown, path: PropertyKey[]): Use[] {
  if (typeof value === "string") {
    return [...value.matchAll(PLACEHOLDER)].flatMap(([, , dollar, word]): Use[] =>
      word === undefined ? [] : [{ word, form: dollar === "$" ? "after-dollar" : "plain", path }],
    );
  }
  if (typeof value !== "object" || value === null) return [];
  const entries: [string, unknown][] = Object.entries(value);
  const [[word, only] = []] = entries;
  if (entries.length === 1 && word !== undefined && only === null) return [{ word, form: "unquoted", path }];
  return entries.flatMap(([key, item]) => usesIn(item, [...path, Array.isArray(value) ? Number(key) : key]));
}

/** `known` holds the built-in names and every label in the file. */
export function checkUse({ word, form, path }: Use, known: ReadonlySet<string>, context: z.RefinementCtx): void {
  if (form === "unquoted" && known.has(word)) {
    refuse(context, "Put quotes around it.", "is a placeholder without quotes, which YAML reads as a mapping", path);
  } else if (form === "after-dollar" && known.has(word)) {
    const remedy = `Write ${code(`{${word}}`)} for the placeholder, or ${code(`\${{${word}}}`)} for that text.`;
    refuse(context, remedy, "has a `$` before a placeholder", path);
  } else if (form === "plain" && !known.has(word)) {
    const choices = [...known].slice(0, 200).map((name) => `{${name}}`);
    const hint =
      didYouMean(`{${word}}`, choices) || "Use `{stack}`, `{target}`, `{owner}`, `{repo}` or a target's label.";
    const predicate = `has the unknown placeholder ${code(`{${word.slice(0, 40)}}`)}`;
    refuse(context, `${hint} To keep the braces as text, double them.`, predicate, path);
  }
}
