import type { Blocker } from "../blockers/blocker.ts";
import type { Halt, Plan } from "../plans/entry.ts";

export type StackStatus =
  | { kind: "fork" | "planning" }
  | { kind: "abandoned"; by: string }
  | { kind: "halted"; halt: Halt }
  /** The outputs that it reads cannot be had, and no apply upstream will change that. */
  | { kind: "blocked"; blockers: Blocker[] }
  /** It waits for outputs. Its plan is a preview. */
  | { kind: "deferred"; blockers: Blocker[]; plan: Plan | null; previewing: boolean }
  /** `plan` is null for an apply of code that has since been replaced, and is not planned until the apply ends. */
  | { kind: "applying" | "applied"; plan: Plan | null }
  | { kind: "planned" | "no-changes"; plan: Plan };
