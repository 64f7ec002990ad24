import type { z } from "zod";
import { code, didYouMean } from "../core/text.ts";

export type Json = z.core.util.JSONType;

export interface Placeholders {
  stack: string;
  owner: string;
  repo: string;
}

const NAMES = ["stack", "owner", "repo"] as const;

/** Only a bare word in braces is a placeholder, so JSON, `${shell}` variables and `{a,b}` globs pass through. */
const PLACEHOLDER = /\{\{([A-Za-z_][\w-]*)\}\}|(\$?)\{([A-Za-z_][\w-]*)\}/g;

export function fill(text: string, values: Placeholders): string {
  return text.replace(PLACEHOLDER, (match, escaped: string | undefined, _dollar, word: string | undefined) => {
    if (escaped !== undefined) return `{${escaped}}`;
    const name = NAMES.find((known) => known === word);
    return name === undefined ? match : values[name];
  });
}

export function fillEach(mapping: Readonly<Record<string, Json>>, values: Placeholders): Record<string, Json> {
  const filled = (value: Json): Json => {
    if (typeof value === "string") return fill(value, values);
    if (Array.isArray(value)) return value.map(filled);
    return typeof value === "object" && value !== null ? fillEach(value, values) : value;
  };
  return Object.fromEntries(Object.entries(mapping).map(([key, value]) => [key, filled(value)]));
}

export function checkPlaceholders(value: Json, context: z.RefinementCtx, path: PropertyKey[] = []): void {
  const refuse = (predicate: string, message: string): void =>
    context.addIssue({ code: "custom", path, message, params: { predicate } });

  if (typeof value === "string") {
    for (const [, , dollar, word] of value.matchAll(PLACEHOLDER)) {
      if (word === undefined) continue;
      const known = NAMES.some((name) => name === word);
      if (dollar === "$" && known) {
        const remedy = `Write ${code(`{${word}}`)} for the placeholder, or ${code(`\${{${word}}}`)} for that text.`;
        refuse("has a `$` before a placeholder", remedy);
      } else if (dollar === "" && !known) {
        const hint =
          didYouMean(`{${word}}`, ["{stack}", "{owner}", "{repo}"]) || "Use `{stack}`, `{owner}` or `{repo}`.";
        const predicate =
          word === "target"
            ? "uses `{target}`, which is not supported by this version"
            : `has the unknown placeholder ${code(`{${word.slice(0, 40)}}`)}`;
        refuse(predicate, `${hint} To keep the braces as text, double them.`);
      }
    }
  } else if (typeof value === "object" && value !== null) {
    const entries = Object.entries(value);
    if (entries.length === 1 && NAMES.some((name) => entries[0]?.[0] === name && entries[0][1] === null)) {
      refuse("is a placeholder without quotes, which YAML reads as a mapping", "Put quotes around it.");
    }
    for (const [key, item] of entries) {
      checkPlaceholders(item, context, [...path, Array.isArray(value) ? Number(key) : key]);
    }
  }
}
