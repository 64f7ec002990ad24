import { timestamp } from "../../../../src/demo/github/clock.ts";
import { latestCheckRuns } from "../../../../src/demo/github/records.ts";
import type {
  CheckRunRecord,
  CommentRecord,
  RepositoryRecord,
  ReviewRecord,
} from "../../../../src/demo/github/records.ts";

// These are copies: what a test has read does not change under it.

export type CheckRun = Readonly<CheckRunRecord>;

export interface Comment {
  readonly id: number;
  readonly login: string;
  readonly body: string;
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly reactions: string[];
  readonly edits: number;
}

export type Review = Readonly<Omit<ReviewRecord, "submittedAt">> & { readonly submittedAt: string };

export function commentView({ id, login, body, createdAt, updatedAt, reactions, edits }: CommentRecord): Comment {
  const times = { createdAt: timestamp(createdAt), updatedAt: timestamp(updatedAt) };
  return { id, login, body, ...times, reactions: reactions.map(({ content }) => content), edits };
}

export function reviewView(review: ReviewRecord): Review {
  return { ...review, submittedAt: timestamp(review.submittedAt) };
}

export function checksView(repository: RepositoryRecord, sha: string): Record<string, CheckRun> {
  return Object.fromEntries([...latestCheckRuns(repository, sha)].map(([name, run]) => [name, { ...run }]));
}
