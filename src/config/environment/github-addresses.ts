export interface GitHubAddresses {
  /** REST. Octokit derives GraphQL's address from it. */
  apiUrl: string;
  /** The site: git, LFS, sign-in and the App's pages. */
  gitUrl: string;
}

/** github.com and a GHE.com subdomain have the API on a host of its own [D admin/data-residency/about-github-enterprise-cloud-with-data-residency.md]. */
const CLOUD_HOST = /^(?:api\.)?((?:github|[a-z0-9-]+\.ghe)\.com(?::\d+)?)$/;

/** Undefined for an Enterprise Server. `host` may be the site's or the API's. */
export function cloudSite(host: string): string | undefined {
  return CLOUD_HOST.exec(host.toLowerCase())?.[1];
}

export function addressesOn(host = "github.com", protocol = "https"): GitHubAddresses {
  const site = cloudSite(host);
  // Whatever was set, no token goes to GitHub's own hosts without TLS.
  if (site !== undefined) return { apiUrl: `https://api.${site}`, gitUrl: `https://${site}` };
  return { apiUrl: `${protocol}://${host}/api/v3`, gitUrl: `${protocol}://${host}` };
}
