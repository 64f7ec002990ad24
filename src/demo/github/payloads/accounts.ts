import { timestamp } from "../clock.ts";
import type { Installation } from "../records.ts";
import { OPERATOR, type Site } from "../site.ts";

export type Json = Record<string, unknown>;

export function nodeId(kind: string, id: number | string): string {
  return `${kind}_${Buffer.from(String(id)).toString("base64url")}`;
}

/** Copilot's login has no `[bot]`, as public payloads show [unverified]. */
export function isBot(login: string): boolean {
  return login.endsWith("[bot]") || login === "Copilot";
}

/** [API simple-user] */
export function userJson(site: Site, login: string): Json {
  const id = site.accountId(login);
  const url = `${site.api}/users/${encodeURIComponent(login)}`;
  return {
    login,
    id,
    node_id: nodeId("U", id),
    type: isBot(login) ? "Bot" : site.isOrganization(login) ? "Organization" : "User",
    site_admin: false,
    gravatar_id: "",
    url,
    html_url: `${site.url}/${encodeURIComponent(login)}`,
    avatar_url: `${site.url}/avatars/u/${id}`,
    events_url: `${url}/events{/privacy}`,
    followers_url: `${url}/followers`,
    following_url: `${url}/following{/other_user}`,
    gists_url: `${url}/gists{/gist_id}`,
    organizations_url: `${url}/orgs`,
    received_events_url: `${url}/received_events`,
    repos_url: `${url}/repos`,
    starred_url: `${url}/starred{/owner}{/repo}`,
    subscriptions_url: `${url}/subscriptions`,
  };
}

/** [API integration] */
export function appJson(site: Site): Json {
  const { app } = site;
  return {
    id: app.id,
    slug: app.slug,
    node_id: nodeId("A", app.id),
    owner: userJson(site, app.owner),
    name: app.name,
    description: null,
    external_url: app.homepage,
    html_url: `${site.url}/github-apps/${app.slug}`,
    created_at: timestamp(app.createdAt),
    updated_at: timestamp(app.createdAt),
    permissions: app.permissions,
    events: app.events,
  };
}

/** [API installation] */
export function installationJson(site: Site, installation: Installation): Json {
  const { id, owner, createdAt, accepted, suspendedAt } = installation;
  const times = { created_at: timestamp(createdAt), updated_at: timestamp(createdAt) };
  return {
    id,
    app_id: site.app.id,
    app_slug: site.app.slug,
    // GitHub's schema asks that the account be a user and an enterprise at once.
    account: { ...userJson(site, owner), name: owner, slug: owner, ...times },
    target_id: site.accountId(owner),
    target_type: site.isOrganization(owner) ? "Organization" : "User",
    repository_selection: "all",
    single_file_name: null,
    access_tokens_url: `${site.api}/app/installations/${id}/access_tokens`,
    repositories_url: `${site.api}/installation/repositories`,
    html_url: `${site.settingsUrl(owner)}/installations/${id}`,
    ...accepted,
    suspended_by: suspendedAt === undefined ? null : userJson(site, OPERATOR),
    suspended_at: suspendedAt === undefined ? null : timestamp(suspendedAt),
    ...times,
  };
}
