import { z } from "zod";
import { exactNumber, parseExactAs } from "./exact-json.ts";

/** Loose, so that fields which a later release adds still reach the fingerprint. */
const Difference = z.looseObject({
  actions: z.array(z.string()).min(1),
  before: z.unknown().optional(),
  after: z.unknown().optional(),
  after_unknown: z.unknown().optional(),
  before_sensitive: z.unknown().optional(),
  after_sensitive: z.unknown().optional(),
  replace_paths: z.array(z.array(z.unknown())).optional(),
  importing: z.looseObject({}).optional(),
});
export type Difference = z.infer<typeof Difference>;

const ResourceChange = z.looseObject({
  address: z.string(),
  previous_address: z.string().optional(),
  deposed: z.string().optional(),
  action_reason: z.string().optional(),
  change: Difference,
});
export type ResourceChange = z.infer<typeof ResourceChange>;

const DeclaredVariables = z.record(
  z.string(),
  z.object({ default: z.unknown().optional(), ephemeral: z.boolean().optional() }),
);

const DeclaredOutputs = z.record(z.string(), z.object({ sensitive: z.boolean().default(false) }));

/** The parts of `show -json` that say what a plan does. */
export const PlanJson = z.object({
  format_version: z.string().regex(/^1\./),
  // The JSON of a state has no such key, and would otherwise read as a plan with no changes.
  planned_values: z.object({}),
  variables: z.record(z.string(), z.object({ value: z.unknown().optional() })).default({}),
  configuration: z
    .object({
      root_module: z
        .object({ variables: DeclaredVariables.optional(), outputs: DeclaredOutputs.optional() })
        .optional(),
    })
    .optional(),
  errored: z.boolean().default(false),
  /** False when Terraform has left changes for a later plan. */
  complete: z.boolean().default(true),
  resource_changes: z.array(ResourceChange).default([]),
  output_changes: z.record(z.string(), Difference).default({}),
  action_invocations: z.array(z.looseObject({ address: z.string() })).default([]),
});
export type PlanJson = z.infer<typeof PlanJson>;

export function parsePlanJson(text: string): PlanJson | undefined {
  return parseExactAs(PlanJson, text, exactNumber);
}

const KNOWN_ACTIONS = new Set(["no-op", "create", "read", "update", "delete", "forget", "open"]);

export function unknownActions(difference: Difference): string[] {
  return difference.actions.filter((word) => !KNOWN_ACTIONS.has(word));
}

export function isNoOp(difference: Difference): boolean {
  return difference.actions.every((word) => word === "no-op");
}

/** The unknown and sensitive masks mirror a value's shape, with `true` at each marked place. */
export function isMarked(mask: unknown): boolean {
  return mask === true || (typeof mask === "object" && mask !== null && Object.values(mask).some(isMarked));
}

export function isMoved(resource: ResourceChange): boolean {
  return resource.previous_address !== undefined && resource.previous_address !== resource.address;
}

export function changedOutputs(plan: PlanJson): [name: string, difference: Difference][] {
  return Object.entries(plan.output_changes).filter(([, difference]) => !isNoOp(difference));
}
