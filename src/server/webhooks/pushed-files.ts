import { z } from "zod";
import type { Push } from "../../domain/merges/base-moves.ts";
import { Sha } from "../../domain/stacks/stack.ts";

/** GitHub lists up to 2,048 commits of a push, and 3,000 files of a commit. */
const MAX_COMMITS = 2048;
const MAX_PATHS = 3000;

const Paths = z.array(z.string());
const Commit = z.object({ id: z.string(), distinct: z.boolean(), added: Paths, modified: Paths, removed: Paths });

const Listing = z.object({
  forced: z.literal(false),
  commits: z
    .array(Commit)
    .min(1)
    .max(MAX_COMMITS - 1),
});

/**
 * What a push's webhook says of its files. Commits that were pushed before are passed over: a merge commit lists their
 * files again, and one of them that updated its branch would list all that the base had gained.
 */
export function readPush(payload: unknown): Push {
  const { after } = z.object({ after: Sha }).parse(payload);
  const commits = Listing.safeParse(payload).data?.commits.filter(({ id, distinct }) => distinct || id === after);
  const paths = commits && [
    ...new Set(commits.flatMap(({ added, modified, removed }) => [...added, ...modified, ...removed])),
  ];
  return { v: 1, after, paths: paths === undefined || paths.length >= MAX_PATHS ? null : paths };
}
