import type { ChangedFiles } from "../../src/domain/plans/changed-files.ts";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import type { Settings } from "../../src/domain/stacks/stack.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import type { Baseline } from "../bundle/baseline.ts";
import type { ApplyOutcome } from "./commands/apply-outcome.ts";
import type { Commands } from "./commands/commands.ts";
import type { PlanContents } from "./plan/summary.ts";
import type { CodeLayout } from "./planned-code/code-layout.ts";
import type { Variables } from "./site.ts";
import type { LiveOutputs, OutputEffects } from "./state/outputs.ts";

export interface Refusal {
  ok: false;
  problems: Problem[];
  /** The Terragrunt dependencies that have no outputs yet, from the repository root, when that is the cause. */
  lacking?: string[];
  /** The plan no longer fits what it would be applied to, and a new one may. */
  unusable?: true;
  /** The plan is to be made again with these settings, in a fresh checkout. */
  replanWith?: Settings;
}

export type Attempt<T> = { ok: true; value: T } | Refusal;

export const DONE = { ok: true, value: undefined } as const;

export function refuse(...problems: Problem[]): Refusal {
  return { ok: false, problems };
}

export function outcomeOf({ problems, lacking, unusable }: Refusal): Outcome {
  const [problem] = problems;
  if (lacking !== undefined) return { kind: "lacks-outputs", dependencies: lacking };
  return unusable && problem !== undefined ? { kind: "plan-unusable", problem } : { kind: "failed", problems };
}

export function unusablePlan(
  summary: string,
  remedy = "Nothing was applied. Comment `/plan` for a new plan.",
): Refusal {
  return { ok: false, problems: [{ summary, remedy }], unusable: true };
}

/** Surrounds the commands that may download modules and providers. `access` works only until `fetch` returns. */
export type Fetching = <T extends { ok: boolean }>(fetch: (access: Variables) => Promise<T>) => Promise<T>;

export interface Plan extends PlanContents {
  hasChanges: boolean;
  outputs: OutputEffects;
  /** The Terragrunt dependencies whose mock outputs may have gone into it, from the repository root. */
  mocked: string[];
  /** Why Terragrunt leaves the unit out, as a clause. There is then no plan file. */
  skipped?: string;
  /** Absent when it changed none. */
  files?: ChangedFiles;
  /** What `show -json` printed, for policies. It holds every value, the sensitive ones too. */
  json: string;
}

/** What `plan` left for `show` to read, or why Terragrunt made no plan. */
export type PlanFile =
  | { skipped: string }
  | {
      exitedWith2: boolean;
      mocked: string[];
      layout: CodeLayout;
      /** Writes down for the apply what only the driver knows, without the ephemeral variables. */
      noteForApply?: (ephemeral: readonly string[]) => void;
    };

export interface PreparedApply {
  /** What the plan file says that it will do. */
  contents: PlanContents;
  /** What `show -json` printed. */
  json: string;
  /** Where the binary runs, from the repository root. */
  workingPath: string;
  apply: (signal: AbortSignal) => Promise<ApplyOutcome>;
}

/** Runs one kind of stack. An instance plans, reads or applies, and only one of the three. */
export interface Driver {
  readonly commands: Commands;
  readonly binaryVersion: string;
  /** Before `plan`. The other methods run the `init` that they need. */
  init(fetching: Fetching): Promise<Attempt<void>>;
  /** Leaves the plan file, and whatever else its apply needs, where a bundle is made from. */
  plan(destroy: boolean, fetching: Fetching, baseline: Baseline): Promise<Attempt<PlanFile>>;
  /** Creates no workspace. One that does not exist has no outputs. */
  read(fetching: Fetching): Promise<Attempt<LiveOutputs>>;
  /** In place of `read`: the names of the backend's workspaces. It creates none. */
  workspaces(fetching: Fetching): Promise<Attempt<string[]>>;
  /** Everything short of the apply itself. `shownPlan` is the SHA-256 that its plan file must have. */
  prepareApply(shownPlan: string | undefined): Promise<Attempt<PreparedApply>>;
}
