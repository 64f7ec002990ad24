import { restCommitJson } from "../payloads/commits.ts";
import { apiUrl, htmlUrl } from "../payloads/repositories.ts";
import { notFound, type Reply, type RepositoryCall } from "./call.ts";

/** [API repos/get-branch] */
export function getBranch({ site, repository, params: { branch = "" } }: RepositoryCall, hasRulesets = false): Reply {
  const tip = repository.branches.get(branch);
  if (!tip) return notFound();
  const classic = repository.protections.get(branch)?.classic;
  const checks = classic?.checks ?? [];
  const self = `${apiUrl(site, repository)}/branches/${encodeURIComponent(branch)}`;
  return {
    status: 200,
    body: {
      name: branch,
      commit: restCommitJson(site, repository, tip),
      _links: { self, html: `${htmlUrl(site, repository)}/tree/${encodeURIComponent(branch)}` },
      protected: classic !== undefined || hasRulesets,
      protection: {
        enabled: classic !== undefined,
        required_status_checks: {
          enforcement_level: checks.length === 0 ? "off" : classic?.adminsBypass ? "non_admins" : "everyone",
          contexts: checks.map(({ name }) => name),
          checks: checks.map(({ name, appId }) => ({ context: name, app_id: appId ?? null })),
        },
      },
      protection_url: `${self}/protection`,
    },
  };
}
