import { z } from "zod";
import type { RequiredReviewers } from "../../../domain/approval/branch-rules.ts";
import { filePatterns, ownersOf } from "../../../domain/approval/code-owners.ts";
import type { PullFacts } from "../../../domain/pulls/facts.ts";
import type { Problem } from "../../../domain/text/problem.ts";
import { code } from "../../../domain/text/text.ts";
import type { RepositoryApi } from "../client/app.ts";
import { unlessRefused } from "../client/refusals.ts";
import { isMember } from "../reads/people.ts";
import { changedFiles } from "./owned-files.ts";
import type { TeamRule } from "./protection.ts";

const Teams = z.array(z.object({ id: z.int(), slug: z.string() }));

type Wanted = Omit<RequiredReviewers, "members">;

/** A ruleset names a team by its id. */
async function ofTeams(
  { api, repository }: RepositoryApi,
  rules: readonly TeamRule[],
  files: readonly string[],
  problems: Problem[],
): Promise<Wanted[]> {
  const touched = rules.flatMap((rule) => {
    const file = files.find(filePatterns(rule.patterns));
    return file === undefined ? [] : { ...rule, file };
  });
  if (touched.length === 0) return [];
  const org = repository.owner.toLowerCase();
  const request = api.list("GET /orgs/{org}/teams", { org }, Teams);
  const teams = await unlessRefused(request, "the teams that a ruleset requires", "members: read", problems);
  if (teams === undefined) return [];
  return touched.flatMap(({ teamId, needed, file }): Wanted[] => {
    const slug = teams.find(({ id }) => id === teamId)?.slug;
    if (slug !== undefined) return [{ source: "ruleset", names: [`${org}/${slug}`], file, needed }];
    const summary = `A ruleset requires a review from the id ${teamId}, which is no team of ${code(org)}.`;
    problems.push({ summary, remedy: "Name one of the organization's teams in that ruleset." });
    return [];
  });
}

/** Who must approve the files that the pull request changes, and which of `approvers` are among them. */
export async function readRequiredReviewers(
  github: RepositoryApi,
  pull: Pick<PullFacts, "number" | "base" | "head">,
  rules: { codeOwners: string; teams: readonly TeamRule[] },
  approvers: readonly string[],
  problems: Problem[],
): Promise<RequiredReviewers[]> {
  if (rules.codeOwners === "" && rules.teams.length === 0) return [];
  const files =
    (await unlessRefused(changedFiles(github, pull, problems), "the changed files", "contents: read", problems)) ?? [];
  const wanted = [
    ...ownersOf(rules.codeOwners, files).map((owners): Wanted => ({ ...owners, source: "code-owners", needed: 1 })),
    ...(await ofTeams(github, rules.teams, files, problems)),
  ];
  const covered = new Set(approvers.map((login) => `${login} ${login}`));
  for (const team of new Set(wanted.flatMap(({ names }) => names.filter((name) => name.includes("/"))))) {
    for (const login of approvers) {
      if (await unlessRefused(isMember(github, team, login), "who is in a team", "members: read", problems))
        covered.add(`${team} ${login}`);
    }
  }
  return wanted.map((each) => ({
    ...each,
    members: approvers.filter((login) => each.names.some((name) => covered.has(`${name} ${login}`))),
  }));
}
