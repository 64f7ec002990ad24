import { notFound, type Reply, type TokenCall } from "../../../../src/demo/github/api/call.ts";
import { paged } from "../../../../src/demo/github/api/paging.ts";
import { nodeId } from "../../../../src/demo/github/payloads/accounts.ts";
import { sameName } from "../../../../src/demo/github/site.ts";
import type { Extras } from "../services.ts";

/** [API teams/list] */
export function listTeams(call: TokenCall & Extras): Reply {
  const { site, token, params } = call;
  if (!sameName(token.installation.owner, params.org ?? "")) return notFound();
  const teams = [...call.teams.keys()].filter((team) => sameName(team.split("/")[0] ?? "", params.org ?? ""));
  return paged(call, teams, (page) =>
    page.map((team) => {
      const [id, slug] = [site.accountId(team), team.split("/")[1]];
      const url = `${site.api}/teams/${id}`;
      const links = { url, html_url: url, members_url: `${url}/members{/member}`, repositories_url: `${url}/repos` };
      const fixed = { description: null, permission: "pull", parent: null, type: "organization" };
      return { id, node_id: nodeId("T", id), name: slug, slug, ...links, ...fixed };
    }),
  );
}

/**
 * A missing team, a stranger and another organization's team are all the same 404 [unverified]. The rest is from
 * [API teams/get-membership-for-user-in-org].
 */
export function getMembership({
  site,
  teams,
  token,
  params: { org = "", team_slug, username = "" },
}: TokenCall & Extras): Reply {
  const state = teams.get(`${org}/${team_slug}`.toLowerCase())?.get(username.toLowerCase());
  if (!state || !sameName(token.installation.owner, org)) return notFound();
  const url = `${site.api}/orgs/${org}/teams/${team_slug}/memberships/${encodeURIComponent(username)}`;
  return { status: 200, body: { state, role: "member", url } };
}
