import { z } from "zod";
import { parseJson } from "../../../src/protocol/json.ts";

/** Prints what Terragrunt knows of the unit in its working directory, without any dependency's outputs. */
export const FIND = ["find", "--json", "--include", "--reading", "--exclude", "--filter=."];

export const Exclude = z.object({
  if: z.boolean().nullish(),
  actions: z.array(z.string()).nullish(),
  exclude_dependencies: z.boolean().nullish(),
});
export type Exclude = z.infer<typeof Exclude>;

/** Its paths are from the unit's directory. */
const Found = z.object({
  path: z.string(),
  include: z.record(z.string(), z.string()).default({}),
  reading: z.array(z.string()).default([]),
  dependencies: z.array(z.string()).default([]),
  exclude: Exclude.nullish(),
});
export type Found = z.infer<typeof Found>;

/** `run_cmd` may print before it. */
export function foundIn(printed: string): Found | undefined {
  const units = parseJson(z.array(Found), printed.slice(printed.lastIndexOf("[\n  {\n")));
  return units?.find(({ path }) => path === ".");
}
