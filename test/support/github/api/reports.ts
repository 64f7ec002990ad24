import type { Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { otherAppJson, otherRunJson, statusJson } from "../payloads/reports.ts";
import { notFound, type Reply, type RepositoryCall, type TokenCall } from "../../../../src/demo/github/api/call.ts";
import { paged } from "../../../../src/demo/github/api/paging.ts";

/** Other Apps' runs on a commit, newest first, for a list that does not ask for one App's [API checks/list-for-ref]. */
export function otherRuns({ site, repository, query }: RepositoryCall, sha: string): Json[] {
  const runs = (repository.reports ?? [])
    .filter((run) => run.kind === "run" && run.sha === sha && (query.check_name ?? run.name) === run.name)
    .filter(({ by }) => query.app_id === undefined || (typeof by !== "string" && String(by.id) === query.app_id));
  return runs.toReversed().map((run) => otherRunJson(site, repository, run));
}

/** Every status that was ever set, newest first [API repos/list-commit-statuses-for-ref]. */
export function listStatuses(call: RepositoryCall): Reply {
  const { site, repository, params } = call;
  const statuses = (repository.reports ?? [])
    .filter(({ kind, sha }) => kind === "status" && sha === params.ref)
    .toReversed();
  return paged(call, statuses, (page) => page.map((status) => statusJson(site, repository, status)));
}

/** [API apps/get-by-slug]. That a private App is hidden from other Apps is [unverified]. */
export function getOtherApp({ site, params }: TokenCall): Reply {
  const app = site.repositories
    .flatMap(({ reports = [] }) => reports.flatMap(({ by }) => (typeof by === "string" ? [] : by)))
    .find(({ slug }) => slug === params.app_slug);
  return app && !app.isPrivate ? { status: 200, body: otherAppJson(site, app) } : notFound();
}
