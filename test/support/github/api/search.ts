import { clientFault, type Reply, type TokenCall } from "../../../../src/demo/github/api/call.ts";
import { paged, sorted } from "../../../../src/demo/github/api/paging.ts";
import { covers } from "../../../../src/demo/github/credentials.ts";
import { issueJson } from "../../../../src/demo/github/payloads/pulls.ts";
import { isOpen } from "../../../../src/demo/github/records.ts";
import { sameName } from "../../../../src/demo/github/site.ts";

const KNOWN = /^is:pr is:open user:([\w-]+) updated:>=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)$/;

/** One form of query, with up to 1,000 results [API search/issues-and-pull-requests]. */
export function searchPulls(call: TokenCall): Reply {
  const { site, token, query } = call;
  const [, owner, since] = KNOWN.exec(query.q ?? "") ?? [];
  if (owner === undefined || since === undefined) return clientFault(422, `the only search known is ${KNOWN.source}`);
  const found = site.repositories
    .filter((repository) => covers(token, repository) && sameName(repository.owner, owner))
    .flatMap(({ pulls }) => pulls.filter((pull) => isOpen(pull) && pull.updatedAt >= Date.parse(since)));
  return paged(call, sorted(found, "updated", "desc").slice(0, 1000), (page) => ({
    total_count: found.length,
    incomplete_results: false,
    search_type: "lexical",
    items: page.map((pull) => ({ ...issueJson(site, pull), body: pull.body ?? undefined, score: 1 })),
  }));
}
