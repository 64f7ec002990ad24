import { enoughApprovals } from "../approval/approval-rules.ts";
import { entryOf, plansOf } from "../plans/entry.ts";
import { stateOf } from "../runs/run.ts";
import { isStack } from "../stacks/target-list.ts";
import { lastFound } from "../subjects/shared-fields.ts";
import type { PullFacts } from "./facts.ts";
import type { PullRequestRecord } from "./pull-request-record.ts";
import { currentDiscovery, type RuleContext } from "./rule-context.ts";
import { affectedStacks, withoutLists } from "./stack-status.ts";

export interface Lookups {
  logins: string[];
  teams: string[];
  reviews: boolean;
  /** The base branch's rules matter once the head has this many approvals. Null when no number would do. */
  rulesAfter: number | null;
  /** The checks that `require_checks` names, and whether a stack goes by the base branch's. */
  checks: { named: string[]; ofBranch: boolean };
  /** Whether a `/plan` waits, which on a bot's pull request must be later than the last push. */
  planAsked: boolean;
}

/**
 * Reviews matter only to plans and commands. Only a reconcile queues a plan, so none can appear while GitHub is being
 * read.
 */
function needsReviews(record: PullRequestRecord): boolean {
  return (
    plansOf(record).length > 0 ||
    record.runs.some(({ task }) => task.kind !== "discover") ||
    record.commands.some(({ progress }) => progress.kind !== "answered")
  );
}

function hasOpenApply({ commands }: PullRequestRecord): boolean {
  return commands.some(
    ({ request, progress }) =>
      progress.kind === "applying" ||
      (progress.kind === "pending" && (request.kind === "apply" || request.kind === "promote")),
  );
}

/** Until a plan has its approvals it is blocked whatever the branch's rules say, so they are not worth a request. */
function rulesAfter(record: PullRequestRecord): number | null {
  if (hasOpenApply(record)) return 0;
  const planning = new Set(record.runs.filter(({ task }) => task.kind === "plan" && !task.preview).map(stateOf));
  const needs = (lastFound(record)?.stacks ?? []).flatMap(({ state, rules }) => {
    const { plan } = entryOf(record, state);
    const toApply = plan !== null && !plan.preview && !plan.retired && plan.summary.hasChanges;
    return toApply || planning.has(state) ? rules.approvals : [];
  });
  return needs.length === 0 ? null : needs.reduce((least, each) => Math.min(least, each));
}

/** What the rules will ask about, beside the pull request itself. */
export function lookups(record: PullRequestRecord): Lookups {
  const commanders = record.commands
    .filter(({ progress }) => progress.kind === "pending" || progress.kind === "applying")
    .map(({ author }) => author);
  const overriders = [
    ...plansOf(record).flatMap(({ allowedBy }) => allowedBy ?? []),
    ...record.freezeOverrides.map(({ by }) => by),
  ];
  const rules = (lastFound(record)?.stacks ?? []).filter(isStack).map((stack) => stack.rules);
  const names = rules.flatMap(({ approvers, appliers }) => [...approvers, ...appliers]);
  return {
    logins: [...new Set([...commanders, ...overriders])],
    teams: [...new Set(names.filter((name) => name.includes("/")))],
    reviews: needsReviews(record),
    rulesAfter: rulesAfter(record),
    checks: {
      named: [...new Set(rules.flatMap(({ requireChecks }) => requireChecks ?? []))],
      ofBranch: rules.length === 0 || rules.some(({ requireChecks }) => requireChecks === undefined),
    },
    planAsked: record.commands.some(({ request, progress }) => request.kind === "plan" && progress.kind === "pending"),
  };
}

/** By the count of approvals alone, whichever plan they are for. */
export function mayNeedRules(
  { state, head, reviews }: Pick<PullFacts, "state" | "head" | "reviews">,
  asked: Lookups,
): boolean {
  const approvals = reviews.filter(({ verdict, commit }) => verdict === "approved" && commit === head);
  return state === "open" && asked.rulesAfter !== null && approvals.length >= asked.rulesAfter;
}

/** Whether a current plan has its approvals. After a merge, most new plans have lost theirs. */
export function rulesMatter(context: RuleContext): boolean {
  const current = currentDiscovery(context);
  if (current.kind !== "found") return false;
  return withoutLists(affectedStacks(context, current.found)).some(
    ({ stack, status, previewOnly }) =>
      status.kind === "planned" && !previewOnly && enoughApprovals(context.facts, stack, status.plan).length === 0,
  );
}

/**
 * The record can change while GitHub is being read. Nobody must be refused for a person or a rule that was not looked
 * up, so commands wait for the next reconcile.
 */
export function hasAllLookups({ record, facts }: RuleContext): boolean {
  const { logins, teams, checks } = lookups(record);
  const rules = facts.branchRules;
  const knowsRules = (): boolean =>
    rules !== null &&
    [...checks.named, ...(checks.ofBranch ? rules.checks.map(({ name }) => name) : [])].every((name) =>
      rules.checked.includes(name),
    );
  return (
    logins.every((login) => facts.people.has(login)) &&
    [...facts.people.values()].every((person) => teams.every((team) => person.teams.has(team))) &&
    (facts.state !== "open" || !hasOpenApply(record) || knowsRules())
  );
}
