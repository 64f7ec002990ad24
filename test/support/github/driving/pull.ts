import { addComment, deleteComment, editComment } from "../../../../src/demo/github/comments.ts";
import type { Actions, Action } from "../../../../src/demo/github/driving/actions.ts";
import { close, pullRef, resolve, synchronize } from "../../../../src/demo/github/driving/branches.ts";
import { mergePull } from "../../../../src/demo/github/driving/merging.ts";
import { addReview, Pull } from "../../../../src/demo/github/driving/pull.ts";
import type { Commit, Files, MergeMethod } from "../../../../src/demo/github/git-store.ts";
import type { Json } from "../../../../src/demo/github/payloads/accounts.ts";
import { pullEvent, reviewEvent } from "../../../../src/demo/github/payloads/events.ts";
import {
  isOpen,
  latestCheckRuns,
  type PullRecord,
  type RepositoryRecord,
  type ReviewVerdict,
} from "../../../../src/demo/github/records.ts";
import { rerunEvent, rerunSuiteEvent } from "../payloads/events.ts";
import { reportEvent } from "../payloads/reports.ts";
import type { Report, Trace } from "../records.ts";
import { requiredChecks } from "./merge-queue.ts";
import { checksView, commentView, reviewView, type CheckRun, type Comment, type Review } from "./views.ts";

/** All that a test can do to a pull request. */
export class FullPull extends Pull {
  readonly #pull: PullRecord;

  constructor(pull: PullRecord, actions: Actions) {
    super(pull, actions);
    this.#pull = pull;
  }

  get state(): "open" | "closed" {
    return isOpen(this.#pull) ? "open" : "closed";
  }

  get reviewDecision(): string | null {
    return this.#pull.reviewDecision;
  }

  set reviewDecision(decision: string | null) {
    this.#pull.reviewDecision = decision;
  }

  override comments(): Comment[] {
    return this.#pull.comments.map(commentView);
  }

  override reviews(): Review[] {
    return this.#pull.reviews.map(reviewView);
  }

  override checks(): Record<string, CheckRun> {
    return checksView(this.#pull.repository, this.head);
  }

  override comment(login: string, body: string): Promise<Comment> {
    return this.act(({ site, events }, pull) => {
      const { comment, event } = addComment(site, pull, login, body);
      events.push(event);
      return commentView(comment);
    });
  }

  override review(login: string, state: ReviewVerdict): Promise<Review> {
    return this.act((action, pull) => reviewView(addReview(action, pull, login, state)));
  }

  /** CI reports on the head. */
  report(report: Report): Promise<void> {
    return this.act(({ site, events }, { repository, head }) => {
      const record = { ...report, id: site.nextId(), sha: head.sha, at: site.clock.now() };
      (repository.reports ??= []).push(record);
      events.push(reportEvent(site, repository, record, head));
    });
  }

  /** Adds to its history. None of these has a webhook that the App takes. */
  leave(...traces: Trace[]): Promise<void> {
    return this.act(({ site }, pull) => {
      (pull.traces ??= []).push(...traces.map((trace) => ({ ...trace, id: site.nextId(), at: site.clock.now() })));
    });
  }

  editComment(id: number, body: string, editor?: string): Promise<void> {
    return this.act(({ site, events }, pull) => {
      const comment = byId(pull.comments, id, "comment");
      events.push(editComment(site, comment, editor ?? this.#personBehind(comment.login), body));
    });
  }

  deleteComment(id: number): Promise<void> {
    return this.act(({ site, events }, pull) => {
      const comment = byId(pull.comments, id, "comment");
      events.push(deleteComment(site, comment, this.#personBehind(comment.login)));
    });
  }

  /** The review keeps its id and becomes DISMISSED [API pulls/dismiss-review]. */
  dismiss(reviewId: number): Promise<void> {
    return this.act(({ site, events }, pull) => {
      const review = byId(pull.reviews, reviewId, "review");
      review.state = "DISMISSED";
      pull.updatedAt = site.clock.now();
      events.push(reviewEvent(site, pull, review, "dismissed"));
    });
  }

  /**
   * What GitHub does, with no webhook, after a base merge or a rebase that leaves the patch the same
   * [R kamp-us/phoenix#3769, sonichi/sutando#3567].
   */
  repointReviews(): Promise<void> {
    return this.act((_action, pull) => {
      for (const review of pull.reviews) review.commitId = this.head;
    });
  }

  /** It arrives as `edited`, with the old base under `changes` [WH pull-request-edited]. */
  retarget(base: string): Promise<void> {
    return this.act((action, pull) => {
      const changes = { base: { ref: { from: pull.base }, sha: { from: pull.baseSha } } };
      pull.baseSha = resolve(pull.repository, base).sha;
      pull.base = base;
      announce(action, pull, "edited", { changes });
    });
  }

  editTitle(title: string): Promise<void> {
    return this.act((action, pull) => {
      const changes = { title: { from: pull.title } };
      pull.title = title;
      announce(action, pull, "edited", { changes });
    });
  }

  setDraft(draft: boolean): Promise<void> {
    return this.act((action, pull) => {
      if (pull.draft === draft) return;
      pull.draft = draft;
      announce(action, pull, draft ? "converted_to_draft" : "ready_for_review");
    });
  }

  close(): Promise<void> {
    return this.act((action, pull) => {
      if (!isOpen(pull)) throw new Error(`Pull request #${pull.number} is closed already.`);
      close(action, pull, undefined);
    });
  }

  reopen(): Promise<void> {
    return this.act(async (action, pull) => {
      if (isOpen(pull) || this.merged) throw new Error(`Pull request #${pull.number} is open or merged.`);
      const head = pull.fork?.tip ?? resolve(pull.repository, pull.branch);
      const baseSha = resolve(pull.repository, pull.base).sha;
      await pull.repository.git.moveRefs([[pullRef(pull.number), head]]);
      Object.assign(pull, { head, baseSha, closedAt: undefined });
      announce(action, pull, "reopened");
    });
  }

  rerun(checkName: string, login = this.#pull.author): Promise<void> {
    return this.act(({ site, events }, pull) => {
      const run = latestCheckRuns(pull.repository, this.head).get(checkName);
      if (!run) throw new Error(`Pull request #${pull.number} has no check ${checkName}.`);
      events.push(rerunEvent(site, pull, run, login));
    });
  }

  rerunSuite(login = this.#pull.author): Promise<void> {
    return this.act(({ site, events }, pull) => {
      const run = pull.repository.checkRuns.find(({ headSha }) => headSha === this.head);
      if (!run) throw new Error(`Pull request #${pull.number} has no checks.`);
      events.push(rerunSuiteEvent(site, pull, run, login));
    });
  }

  /** A closed pull request keeps its head until it is reopened [unverified]. */
  override push(files: Files, author = this.#pull.author): Promise<string> {
    const { repository, fork, branch } = this.#pull;
    if (!fork) return super.push(files, author);
    return this.act(async (action, pull) => {
      fork.tip = await commitInFork(action, repository, fork.tip, { branch, files, author });
      if (isOpen(pull)) {
        await repository.git.moveRefs([[pullRef(pull.number), fork.tip]]);
        synchronize(action, pull, fork.tip);
      }
      return fork.tip.sha;
    });
  }

  override merge({
    method = "merge",
    bypass = false,
  }: { method?: MergeMethod; bypass?: boolean } = {}): Promise<string> {
    return this.act(
      async (action, pull) => (await mergePull(action, pull, method, bypass ? [] : requiredChecks(pull))).sha,
    );
  }

  /** People change their own comments, and it is the author who meddles with a bot's. */
  #personBehind(login: string): string {
    return login.endsWith("[bot]") ? this.#pull.author : login;
  }
}

/** It moves no ref: a fork's objects live in the base repository. */
export function commitInFork(
  { site }: Action,
  repository: RepositoryRecord,
  parent: Commit,
  { branch, files, author }: { branch: string; files: Files; author: string },
): Promise<Commit> {
  return repository.git.commit(parent, files, { author, message: `Change ${author}:${branch}`, at: site.clock.now() });
}

function announce({ site, events }: Action, pull: PullRecord, action: string, details: Json = {}): void {
  pull.updatedAt = site.clock.now();
  events.push(pullEvent(site, pull, action, details));
}

function byId<T extends { readonly id: number }>(items: readonly T[], id: number, kind: string): T {
  const item = items.find((each) => each.id === id);
  if (!item) throw new Error(`This pull request has no ${kind} ${id}.`);
  return item;
}
