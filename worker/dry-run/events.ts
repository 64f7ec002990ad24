import type { LocalStack, LocalStackOrList } from "../../src/discovery/local/local.ts";
import type { Blocker } from "../../src/domain/blockers/blocker.ts";
import type { PlannedOutputs } from "../../src/domain/layers/outputs.ts";
import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Plan } from "../drivers/driver.ts";

/** A plan or a preview, with what the rules say of it. */
export interface JudgedPlan {
  plan: Pick<Plan, "hasChanges" | "counts" | "changes" | "mocked" | "files">;
  outputs: PlannedOutputs;
  policy: PolicyResult | null;
  /** What conftest said if it failed. */
  policyErrorDetails: string;
  blockers: Blocker[];
}

/** `waitsFor` names the upstreams that must be applied first. */
export type StackResult =
  | { kind: "failed" }
  /** It was not planned, since the outputs that it reads cannot be had. */
  | { kind: "blocked"; blockers: Blocker[] }
  | ({ kind: "planned" } & JudgedPlan)
  | ({ kind: "previewed"; waitsFor: string[] } & JudgedPlan)
  /** It is deferred and has no preview, since an input is not known yet or the preview failed. */
  | { kind: "input-unknown" | "preview-failed"; waitsFor: string[] }
  /** The same, for a Terragrunt unit whose dependencies have no outputs and no mocks. */
  | { kind: "lacks-outputs"; waitsFor: string[]; lacking: string[] };

/** What a dry run tells its caller as it goes. It prints nothing itself. */
export type DryRunEvent =
  /** The root is only a guess, since there is no git repository. */
  | { kind: "root-guessed"; root: string }
  | { kind: "planning" | "listing" | "reading-outputs"; stack: LocalStackOrList }
  /** Before the commands of a plan or a read. */
  | { kind: "running"; stack: LocalStack }
  | { kind: "notice"; line: string }
  /** `details` are the tool's own words, values included. */
  | { kind: "run-failed"; problems: Problem[]; details: string }
  | { kind: "result"; stack: LocalStackOrList; result: StackResult };

export type Report = (event: DryRunEvent) => void;
