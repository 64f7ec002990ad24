import { z } from "zod";
import { issueJson, plainIssueJson } from "../../../../src/demo/github/payloads/pulls.ts";
import { isOpen, nextNumber, type IssueRecord, type PullRecord } from "../../../../src/demo/github/records.ts";
import { sameName } from "../../../../src/demo/github/site.ts";
import {
  failure,
  inRepository,
  notFound,
  parsing,
  type Reply,
  type RepositoryCall,
  type TokenCall,
} from "../../../../src/demo/github/api/call.ts";
import { paged, sorted } from "../../../../src/demo/github/api/paging.ts";

const MAX_CHARACTERS = 65_536;

const fields = z.object({ title: z.string().min(1).max(256), body: z.string().max(MAX_CHARACTERS) });
const change = fields.extend({ state: z.enum(["open", "closed"]) }).partial();

const listQuery = z.object({
  state: z.enum(["open", "closed", "all"]).default("open"),
  creator: z.string().optional(),
  direction: z.enum(["asc", "desc"]).default("desc"),
});

const DISABLED = "Issues has been disabled in this repository.";

export function inIssue(handle: (call: RepositoryCall, issue: IssueRecord) => Reply): (call: TokenCall) => Reply {
  return inRepository((call) => {
    if (call.repository.issuesDisabled) return failure(410, DISABLED);
    const issue = call.repository.issues.find(({ number }) => String(number) === call.params.issue_number);
    return issue ? handle(call, issue) : notFound();
  });
}

/** Pull requests are listed as issues too [API issues/list-for-repo]. */
export function listIssues(call: RepositoryCall): Reply {
  const { site, repository } = call;
  return parsing(listQuery, call.query, ({ state, creator, direction }) => {
    const both: (IssueRecord | PullRecord)[] = [
      ...(repository.issuesDisabled ? [] : repository.issues),
      ...repository.pulls,
    ];
    const all = both
      .filter((each) => state === "all" || isOpen(each) === (state === "open"))
      .filter(({ author }) => creator === undefined || sameName(author, creator));
    return paged(call, sorted(all, "created", direction), (page) =>
      page.map((each) => ("head" in each ? issueJson(site, each) : plainIssueJson(site, each))),
    );
  });
}

/** With issues disabled it answers 410 [API issues/create]. The limits on length are [unverified]. */
export function createIssue({ site, repository, body }: RepositoryCall): Reply {
  if (repository.issuesDisabled) return failure(410, DISABLED);
  return parsing(fields, body, (request) => {
    const now = site.clock.now();
    const times = { createdAt: now, updatedAt: now, closedAt: undefined };
    const identity = { id: site.nextId(), number: nextNumber(repository), repository, author: site.app.login };
    const issue = { ...identity, ...times, ...request };
    repository.issues.push(issue);
    return { status: 201, body: plainIssueJson(site, issue) };
  });
}

/** [API issues/update] */
export function updateIssue({ site, body }: RepositoryCall, issue: IssueRecord): Reply {
  return parsing(change, body, ({ state, ...text }) => {
    Object.assign(issue, text, { updatedAt: site.clock.now() });
    if (state !== undefined) issue.closedAt = state === "open" ? undefined : (issue.closedAt ?? site.clock.now());
    return { status: 200, body: plainIssueJson(site, issue) };
  });
}
