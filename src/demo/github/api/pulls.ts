import { z } from "zod";
import { pullJson, pullSummaryJson, reviewJson } from "../payloads/pulls.ts";
import { isOpen, type PullRecord } from "../records.ts";
import { parsing, type Reply, type RepositoryCall } from "./call.ts";
import { paged, sorted } from "./paging.ts";

const listQuery = z.object({
  state: z.enum(["open", "closed", "all"]).default("open"),
  head: z.string().optional(),
  base: z.string().optional(),
  sort: z.enum(["created", "updated"]).default("created"),
  direction: z.enum(["asc", "desc"]).optional(),
});

/** [API pulls/list] */
export function listPulls(call: RepositoryCall): Reply {
  const { site, repository } = call;
  return parsing(listQuery, call.query, ({ state, head, base, sort, direction }) => {
    const pulls = repository.pulls
      .filter((pull) => state === "all" || isOpen(pull) === (state === "open"))
      .filter((pull) => base === undefined || pull.base === base)
      .filter((pull) => head === undefined || head === `${pull.fork ? pull.author : repository.owner}:${pull.branch}`);
    const ordered = sorted(pulls, sort, direction ?? (sort === "created" ? "desc" : "asc"));
    return paged(call, ordered, (page) => page.map((pull) => pullSummaryJson(site, pull)));
  });
}

/** [API pulls/get] */
export function getPull({ site }: RepositoryCall, pull: PullRecord): Reply {
  return { status: 200, body: pullJson(site, pull) };
}

/** Oldest first [API pulls/list-reviews]. */
export function listReviews(call: RepositoryCall, pull: PullRecord): Reply {
  return paged(call, pull.reviews, (page) => page.map((review) => reviewJson(call.site, pull, review)));
}
