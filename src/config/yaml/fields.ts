import { z } from "zod";
import { globFault } from "../../domain/glob/glob.ts";
import { checkGlob, list, text } from "../../domain/settings/values.ts";
import { PoolName } from "../../domain/stacks/pool.ts";
import { checkBackend } from "../operator/backend-credentials.ts";
import { leavesRoot, tidyPath, tidyPattern } from "../repository/patterns.ts";
import type { Json } from "../repository/placeholders.ts";
import { refuse } from "./schema-issues.ts";

/** Kinds of value that planlock.yml and the operator's file share, beyond the plain ones in src/domain/settings. */

export function uniqueNames(noun: string): (all: readonly { name: string }[], context: z.RefinementCtx) => void {
  return (all, context) => {
    const seen = new Set<string>();
    for (const [index, { name }] of all.entries()) {
      if (seen.has(name)) refuse(context, "Give each its own name.", `has the name of an earlier ${noun}`, [index]);
      seen.add(name);
    }
  };
}

export function pattern(source: z.ZodType<string>): z.ZodType<string> {
  return source
    .refine((value) => !leavesRoot(tidyPath(value.replace(/^!/, ""))), "Give a path from the repository root.")
    .transform(tidyPattern)
    .superRefine(checkGlob(globFault));
}

/** A mapping of up to `most` things, which are called `nouns`. A key with nothing under it is an empty one. */
export function byName<T>(
  name: z.ZodString,
  value: z.ZodType<T>,
  most: number,
  nouns: string,
): z.ZodType<Record<string, T>> {
  const record = z
    .record(name, value)
    .refine((all) => Object.keys(all).length <= most, `Give at most ${most} ${nouns}.`);
  return z.preprocess((all) => all ?? {}, record);
}

export const variableName = z
  .string()
  .regex(/^[\p{L}_][\p{L}\p{M}\p{N}_-]{0,199}$/u, "Use letters, digits, `_` and `-` in a name.");

export const mapping: z.ZodType<Record<string, Json>> = z.preprocess(
  (value) => value ?? {},
  z.record(
    z.string().regex(/^[\p{L}_][\p{L}\p{M}\p{N}_-]*$/u, "Use letters, digits, `_` and `-` in a name."),
    z.json(),
  ),
);

export const backendSettings = mapping.superRefine((value, context) => checkBackend(value, context));

const POOL_REMEDY = "Give a name of up to 40 lower-case letters, digits, `_` and `-`, or `{plan: NAME, apply: NAME}`.";
const poolName = text.refine((name) => PoolName.safeParse(name).success, POOL_REMEDY);

export const pools = z
  .union([poolName, z.strictObject({ plan: poolName, apply: poolName })], POOL_REMEDY)
  .transform((pool) => (typeof pool === "string" ? { plan: pool, apply: pool } : pool));

/** GitHub writes one App as `renovate[bot]`, `app/renovate` and `renovate`. */
export function botName(login: string): string {
  return login.toLowerCase().replace(/^(@|app\/)|\[bot\]$/g, "");
}

export const bots = list(
  text
    .transform(botName)
    .refine((name) => /^[\w-]+$/.test(name), "Give a bot's name, such as `dependabot`, without wildcards."),
);

/** Plain `http://` is for this machine only. */
export function isSecure({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || (protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));
}

/** A secure address without credentials or a query. It ends in a slash, since paths are resolved against it. */
export function mirrorUrl(written: string): string | undefined {
  const url = URL.parse(written);
  const isPlain = url !== null && isSecure(url) && `${url.username}${url.password}${url.search}${url.hash}` === "";
  return isPlain ? url.href.replace(/\/?$/, "/") : undefined;
}
