import type { Problem } from "../../../domain/text/problem.ts";
import { Budget, unlessTooComplex } from "../../hcl/budget.ts";
import { ANYTHING, type Values } from "../../hcl/values.ts";
import type { Role } from "../../inputs/input-set.ts";
import type { Config } from "./config.ts";

/** For one unit or stack file, with all that it reads. */
const MAX_STEPS = 500_000;

/** What evaluating some files found out, apart from their values. */
export class Findings {
  readonly budget: Budget;
  /** Paths of the tree. A directory stands for all that is in it. */
  readonly paths = new Map<string, Role>();
  /** Paths that count only because another could not be resolved, each with why. */
  readonly widened = new Map<string, string>();
  /** Paths at or below which a new file could change what was found. */
  readonly sought = new Set<string>();
  /** Values that went where they cannot be followed. */
  readonly mentioned = new Set<Values>();
  /** What `read_terragrunt_config` loaded. Terragrunt reads the dependencies of these too. */
  readonly configs = new Set<Config>();
  readonly problems = new Set<Problem>();
  /** Files that are needed and are not there, unless a command makes them. */
  readonly missing = new Set<Problem>();
  /** The names that `get_env` was asked for. */
  readonly variables = new Set<string>();
  /** Why any file might be read, as a clause. */
  everything: string | null = null;
  /** Something failed, or was given up on, so values that are unknown now may have been known before. */
  failed = false;
  ranCommand = false;
  /** A file asked which unit is being run, so its values do not hold for another. */
  usedUnit = false;
  /** A file asked for `values` where there are none. */
  lackedValues = false;

  constructor(budget = new Budget(MAX_STEPS)) {
    this.budget = budget;
  }

  read(path: string, role: Role, why: string | null = null): void {
    if (why !== null) this.widened.set(path, this.widened.get(path) ?? why);
    else if (!this.paths.has(path)) this.paths.set(path, role);
  }

  mention(values: Values): void {
    if (values !== ANYTHING) this.mentioned.add(values);
  }

  fail(problem: Problem): void {
    this.problems.add(problem);
    this.failed = true;
  }

  giveUp(why: string): void {
    this.everything ??= why;
    this.failed = true;
  }

  /** `sure` is false for a file that may never be read, whose faults are then not this unit's. */
  addAll(other: Findings, sure = true): void {
    for (const [path, role] of other.paths) this.read(path, role);
    for (const [path, why] of other.widened) this.read(path, "read", why);
    for (const path of other.sought) this.sought.add(path);
    for (const values of other.mentioned) this.mentioned.add(values);
    for (const config of other.configs) this.configs.add(config);
    for (const problem of sure ? other.problems : []) this.problems.add(problem);
    for (const problem of sure ? other.missing : []) this.missing.add(problem);
    for (const name of other.variables) this.variables.add(name);
    this.everything ??= other.everything;
    this.failed ||= other.failed;
    this.ranCommand ||= other.ranCommand;
    this.usedUnit ||= other.usedUnit;
  }
}

/** Runs an evaluation. One that goes past a limit makes every file of the tree an input. */
export function withinLimits<T>(findings: Findings, evaluate: () => T): T | undefined {
  const result = unlessTooComplex(() => ({ value: evaluate() }));
  if (result === undefined) findings.giveUp("its configuration is too large to follow");
  return result?.value;
}
