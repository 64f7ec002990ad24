import { z } from "zod";
import type { Person, Role } from "../../../domain/pulls/facts.ts";
import type { RepositoryApi } from "../client/app.ts";
import { unlessMissing } from "../client/failures.ts";
import { ifShown } from "../client/refusals.ts";

const Permission = z.object({
  permission: z.string(),
  role_name: z.string().nullish(),
  user: z.object({ permissions: z.object({ maintain: z.boolean().optional() }).optional() }).nullish(),
});

const Membership = z.object({ state: z.string() });

/** `permission` shows a maintainer as `write`, and a custom role's name says nothing of what it is built on. */
function roleOf({ permission, role_name, user }: z.infer<typeof Permission>): Role {
  if (permission === "write")
    return role_name === "maintain" || user?.permissions?.maintain === true ? "maintain" : "write";
  return permission === "admin" || permission === "read" ? permission : "none";
}

/** An invitation is not membership. A team that the App cannot see has no members. */
export async function isMember({ api, repository }: RepositoryApi, team: string, username: string): Promise<boolean> {
  const [org, slug] = team.split("/");
  const route = "GET /orgs/{org}/teams/{team_slug}/memberships/{username}";
  const parameters = { org, team_slug: slug, username };
  if (org !== repository.owner.toLowerCase()) return false;
  return (await unlessMissing(api.call(route, parameters, Membership)))?.state === "active";
}

/** On a public repository GitHub gives everyone `read` [R aws-ia/cloudformation-github-resource-providers#14]. */
async function isCollaborator({ api }: RepositoryApi, username: string): Promise<boolean> {
  const request = api.call("GET /repos/{owner}/{repo}/collaborators/{username}", { username }, z.unknown());
  return (await ifShown(request.then(() => true))) ?? false;
}

/** One at a time: GitHub asks for no concurrent requests. */
export async function readPeople(
  github: RepositoryApi,
  logins: Iterable<string>,
  teams: readonly string[],
  isPublic: boolean,
): Promise<Map<string, Person>> {
  const people = new Map<string, Person>();
  for (const username of new Set(logins)) {
    const route = "GET /repos/{owner}/{repo}/collaborators/{username}/permission";
    const permission = await unlessMissing(github.api.call(route, { username }, Permission));
    const role = permission === undefined ? "none" : roleOf(permission);
    const memberships = new Map<string, boolean>();
    for (const team of teams) memberships.set(team, role !== "none" && (await isMember(github, team, username)));
    const isOutsider =
      isPublic &&
      role === "read" &&
      ![...memberships.values()].includes(true) &&
      !(await isCollaborator(github, username));
    people.set(username, { role: isOutsider ? "none" : role, teams: memberships });
  }
  return people;
}
