import { failure, notFound, type Reply, type RepositoryCall } from "../../../../src/demo/github/api/call.ts";
import { paged, pageSize } from "../../../../src/demo/github/api/paging.ts";
import { getBranch } from "../../../../src/demo/github/api/protection.ts";
import { timestamp } from "../../../../src/demo/github/clock.ts";
import { nodeId, userJson, type Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { roleOf } from "../../../../src/demo/github/records.ts";
import { diffEntries } from "./objects.ts";

const MAX_FILES = 3000;

/**
 * The 403 is what a private repository on the free plan gets, as many public reports quote it. Rulesets came late to
 * Enterprise Server [D data/features/repo-rules.yml], which gives its version with every answer [D rest/enterprise-admin].
 */
function rulesetRefusal({ repository, params }: RepositoryCall): Reply | undefined {
  const cause = repository.protections.get(params.branch ?? "")?.noRulesets;
  if (cause === "plan")
    return failure(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.");
  return cause && { ...notFound(), headers: { "x-github-enterprise-version": "3.9.0" } };
}

/** One rule for each ruleset that has one, wherever it is set [API repos/get-branch-rules, repository-rule-pull-request]. */
function reviewRules({ site, repository, params }: RepositoryCall): Json[] {
  return (repository.protections.get(params.branch ?? "")?.reviewRulesets ?? []).flatMap((ruleset, index) => {
    const origin = {
      ruleset_source_type: ruleset.ofOrganization ? "Organization" : "Repository",
      ruleset_source: ruleset.ofOrganization ? repository.owner : `${repository.owner}/${repository.name}`,
      ruleset_id: 100 + index,
    };
    const parameters = {
      dismiss_stale_reviews_on_push: false,
      require_code_owner_review: ruleset.codeOwners ?? false,
      require_last_push_approval: ruleset.lastPushApproval ?? false,
      required_approving_review_count: ruleset.approvals ?? 0,
      required_review_thread_resolution: false,
      required_reviewers: (ruleset.teams ?? []).map(({ team, patterns, needed }) => ({
        file_patterns: patterns,
        minimum_approvals: needed,
        reviewer: { id: site.accountId(team), type: "Team" },
      })),
    };
    const workflows = ruleset.workflows?.map((path) => ({ path, repository_id: repository.id }));
    return [
      { type: "pull_request", parameters, ...origin },
      ...(workflows ? [{ type: "workflows", parameters: { workflows }, ...origin }] : []),
    ];
  });
}

/** The branch need not exist [API repos/get-branch-rules]. */
export function listBranchRules(call: RepositoryCall): Reply {
  const { repository, params } = call;
  const rules = (repository.protections.get(params.branch ?? "")?.rulesets ?? []).flatMap((checks, index) => {
    const origin = {
      ruleset_source_type: "Repository",
      ruleset_source: `${repository.owner}/${repository.name}`,
      ruleset_id: index + 1,
    };
    const parameters = {
      strict_required_status_checks_policy: false,
      required_status_checks: checks.map(({ name, appId }) => ({ context: name, integration_id: appId })),
    };
    return [
      { type: "deletion", ...origin },
      { type: "required_status_checks", parameters, ...origin },
    ];
  });
  return rulesetRefusal(call) ?? paged(call, [...rules, ...reviewRules(call)], (page) => page);
}

/** A ruleset makes a branch `protected` too, but `protection` shows the classic rule alone [unverified]. */
export function getRuledBranch(call: RepositoryCall): Reply {
  const { rulesets = [], reviewRulesets = [] } = call.repository.protections.get(call.params.branch ?? "") ?? {};
  return getBranch(call, rulesets.length + reviewRulesets.length > 0);
}

/** The list ends at 3,000 [API pulls/list-files]. */
export async function listFiles(call: RepositoryCall): Promise<Reply> {
  const pull = call.repository.pulls.find(({ number }) => String(number) === call.params.pull_number);
  if (!pull) return notFound();
  return paged(call, (await diffEntries(call, pull.baseSha, pull.head.sha)).slice(0, MAX_FILES), (page) => page);
}

/** Unlike a permission, it is not given to everyone on a public repository [API repos/check-collaborator]. */
export function checkCollaborator({ repository, params }: RepositoryCall): Reply {
  return roleOf(repository, params.username ?? "") === "none" ? notFound() : { status: 204 };
}

/** Newest first. Only the first page is modelled [API repos/list-activities]. */
export function listActivities(call: RepositoryCall): Reply {
  const { site, repository, query } = call;
  const pushes = (repository.pushes ?? []).filter(({ branch }) =>
    [undefined, branch, `refs/heads/${branch}`].includes(query.ref),
  );
  const body = pushes
    .toReversed()
    .slice(0, pageSize(call))
    .map(({ id, branch, before, after, forced, pusher, at }) => ({
      id,
      node_id: nodeId("PSH", id),
      before: before ?? "0".repeat(40),
      after,
      ref: `refs/heads/${branch}`,
      timestamp: timestamp(at),
      activity_type: before === undefined ? "branch_creation" : forced ? "force_push" : "push",
      actor: userJson(site, pusher),
    }));
  return { status: 200, body };
}
