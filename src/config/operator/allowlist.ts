import type { Limits } from "../../domain/stacks/discovery.ts";
import { glob } from "../repository/patterns.ts";
import type { OperatorSettings, RepositoryEntry } from "./operator.ts";

export const DEFAULT_LIMITS: Limits = {
  maxDestroyCeiling: null,
  minApprovals: 0,
  prMaySet: [
    ["vars", "var_files", "watch", "targets", "targets_from", "depends_on", "inputs", "outputs", "source"],
    ["binary_version", "terragrunt_version"],
  ].flat(),
};

/** What the operator grants one repository. */
export interface Admission {
  limits: Limits;
  /** The other repositories that it may take modules and submodules from, as `owner/name`. */
  modules: string[];
  /** Whether `atlantis plan` and `atlantis apply` are Planlock's to answer. In plan-only mode they are Atlantis's. */
  atlantisCommands?: true;
  /** The bots whose pull requests are planned without a person's `/plan`, by `botName`. */
  autoplanBots?: string[];
  /** Those that open pull requests without anyone asking, as Dependabot does. */
  scheduledBots?: string[];
}

export function matchesRepository(globs: readonly string[], { owner, name }: { owner: string; name: string }): boolean {
  return globs.some((pattern) => glob(pattern.toLowerCase())(`${owner}/${name}`.toLowerCase()));
}

/** Undefined for a repository that is not on the list. Of several entries that match, the later wins, key by key. */
export function admission(
  { repos }: OperatorSettings,
  repository: { owner: string; name: string },
): Admission | undefined {
  const entries = repos?.filter(({ match }) => matchesRepository(match, repository));
  if (entries?.length === 0) return undefined;
  const entry = (entries ?? []).reduce<Partial<RepositoryEntry>>((sum, next) => ({ ...sum, ...next }), {});
  return {
    limits: {
      maxDestroyCeiling: entry.max_destroy_ceiling ?? DEFAULT_LIMITS.maxDestroyCeiling,
      minApprovals: entry.min_approvals ?? DEFAULT_LIMITS.minApprovals,
      prMaySet: entry.pr_may_set ?? DEFAULT_LIMITS.prMaySet,
      ...(entry.plan_only && { planOnly: true }),
    },
    modules: entry.modules ?? [],
    ...(entry.atlantis_commands && !entry.plan_only && { atlantisCommands: true }),
    ...(entry.autoplan_bots && { autoplanBots: entry.autoplan_bots }),
    ...(entry.scheduled_bots && { scheduledBots: entry.scheduled_bots }),
  };
}
