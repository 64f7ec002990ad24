import { addComment } from "../comments.ts";
import type { Files } from "../git-store.ts";
import { reviewEvent } from "../payloads/events.ts";
import { latestCheckRuns } from "../records.ts";
import type { CheckRunRecord, CommentRecord, PullRecord, ReviewRecord, ReviewVerdict } from "../records.ts";
import type { Action, Actions } from "./actions.ts";
import { commitOnBranch } from "./branches.ts";
import { mergePull } from "./merging.ts";

type Comment = Pick<CommentRecord, "id" | "login" | "body">;
type Review = Pick<ReviewRecord, "id" | "login">;

/** What people can do to a pull request. Each action resolves once its webhooks were answered. */
export class Pull {
  readonly #pull: PullRecord;
  readonly #actions: Actions;

  constructor(pull: PullRecord, actions: Actions) {
    this.#pull = pull;
    this.#actions = actions;
  }

  get number(): number {
    return this.#pull.number;
  }

  get head(): string {
    return this.#pull.head.sha;
  }

  get description(): Pick<PullRecord, "author" | "branch" | "title" | "body"> {
    const { author, branch, title, body } = this.#pull;
    return { author, branch, title, body };
  }

  get merged(): boolean {
    return this.#pull.mergeCommit !== undefined;
  }

  comments(): readonly Comment[] {
    return this.#pull.comments;
  }

  reviews(): readonly Review[] {
    return this.#pull.reviews;
  }

  checks(): Record<string, CheckRunRecord> {
    return Object.fromEntries(latestCheckRuns(this.#pull.repository, this.head));
  }

  push(files: Files, author = this.#pull.author): Promise<string> {
    return this.act(async (action, { repository, branch }) => {
      return (await commitOnBranch(action, repository, { branch, files, author, from: this.head })).sha;
    });
  }

  comment(login: string, body: string): Promise<Comment> {
    return this.act(({ site, events }, pull) => {
      const { comment, event } = addComment(site, pull, login, body);
      events.push(event);
      return comment;
    });
  }

  review(login: string, state: ReviewVerdict): Promise<Review> {
    return this.act((action, pull) => addReview(action, pull, login, state));
  }

  /** Resolves to the commit that the base branch gained. */
  merge(): Promise<string> {
    return this.act(async (action, pull) => {
      const required = pull.repository.protections.get(pull.base)?.classic?.checks ?? [];
      return (await mergePull(action, pull, "merge", required)).sha;
    });
  }

  protected act<T>(change: (action: Action, pull: PullRecord) => T | Promise<T>): Promise<T> {
    return this.#actions.perform((action) => change(action, this.#pull));
  }
}

export function addReview(
  { site, events }: Action,
  pull: PullRecord,
  login: string,
  state: ReviewVerdict,
): ReviewRecord {
  pull.updatedAt = site.clock.now();
  const review = { id: site.nextId(), login, state, commitId: pull.head.sha, submittedAt: pull.updatedAt };
  pull.reviews.push(review);
  events.push(reviewEvent(site, pull, review, "submitted"));
  return review;
}
