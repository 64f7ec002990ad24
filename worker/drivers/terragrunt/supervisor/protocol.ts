import { z } from "zod";
import type { Variables } from "../../site.ts";

/** What a plan was given beside its environment, which its apply is given again. */
export const PlanVariables = z.object({
  /** The `-var` and `-var-file` flags of `extra_arguments`. */
  flags: z.array(z.string()),
  /** The text of each variable file in the working directory, where Terragrunt may generate it afresh. */
  files: z.record(z.string(), z.string()),
});
export type PlanVariables = z.infer<typeof PlanVariables>;

/** The unit's own call that a run of Terragrunt is for. */
export type Task =
  | { command: "none" }
  /** Only shows what Terragrunt would do, so no call reaches the binary. */
  | { command: "trial" }
  /** Ends Terragrunt when it asks for the unit's outputs, which leaves an initialised directory behind. */
  | { command: "output" }
  | { command: "plan"; flags: string[] }
  | {
      command: "apply";
      flags: string[];
      directory: string;
      variables: PlanVariables;
      /** The plan's `TF_VAR_` variables. OpenTofu evaluates `encryption` and `backend` blocks from them again. */
      inputs: Variables;
      /** The only variables that get the value which Terragrunt gives them now. */
      ephemeral: string[];
    };

/** For the supervisor of one run of Terragrunt. Paths are absolute, have no links in them, and are written as the run sees them. */
export interface Orders {
  terragrunt: string;
  args: string[];
  binary: string;
  /** What the binary's `version` prints. */
  version: string;
  tree: string;
  unit: string;
  data: string;
  providers: string;
  /** For an apply: whether the plan had `data` as its data directory. */
  restored: { firstLayout: boolean } | null;
  /** The workspace that `init` starts in: an apply's, or one without which a hosted backend's `init` fails. */
  selected: string | null;
  plan: string;
  socket: string;
  report: string;
  /** Null when the unit is initialised already. */
  initFlags: string[] | null;
  /** The one that planlock.yml names, which wins over the unit's `TF_WORKSPACE`. */
  workspace: string | null;
  /** The names of the variables that lead to the module proxy, which only `init` is given. */
  access: string[];
  /** The dependencies' outputs, in place of reading them. One that is not here has no outputs. */
  dependencyOutputs: Variables | null;
  task: Task;
}

const Call = z.object({
  directory: z.string(),
  environment: z.record(z.string(), z.string()),
  /** Null when it was killed. */
  code: z.int().nullable(),
});
export type Call = z.infer<typeof Call>;

/** What the supervisor saw. It is written inside the sandbox, and is trusted no further than the unit's own code. */
export const Report = z.object({
  /** Terragrunt's exit code, which says nothing of whether the binary ran. Null when it was ended. */
  code: z.int().nullable(),
  messages: z.array(z.object({ level: z.string(), msg: z.string() })),
  /** The end of what Terragrunt printed. */
  printed: z.string(),
  /** What `output -json` printed for each dependency, by its directory. */
  dependencyOutputs: z.record(z.string(), z.string()),
  /** `lock` is the lock file's text before the first `init` and after the last, or null where there was none. */
  init: Call.extend({
    endedAt: z.number(),
    lock: z.object({ before: z.string().nullable(), after: z.string().nullable() }),
  }).nullable(),
  /** The task's call. A plan's has the lock file that it started with. */
  call: Call.extend({ lock: z.string().nullish() }).nullable(),
  variables: PlanVariables,
  /** The flag, variable or fault for which the unit's call was not made. */
  refused: z.string().nullable(),
});
export type Report = z.infer<typeof Report>;

/** One call of the binary that Terragrunt or a hook asks for. */
export interface Request {
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

export interface Reply {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** What the supervisor gives the code that answers Terragrunt's calls. */
export interface Supervisor {
  orders: Orders;
  report: Report;
  /** The dependency for which Terragrunt said that it made each bare directory. */
  announced: ReadonlyMap<string, string>;
  /** Runs the real binary. What is not `logged` is given back whole. */
  run: (request: Request, logged: boolean) => Promise<Reply>;
  log: (line: string) => void;
  stop: () => void;
}
