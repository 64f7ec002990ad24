import type { RepositoryApi } from "../github/app.ts";
import { createComment, deleteComment, editComment, ownComments, type Comment } from "../github/comments.ts";

const TAG = /^<!-- planlock:([\w:-]+) -->/;

export const SUMMARY_TAG = "summary";

export function tagOf({ body }: Comment): string | undefined {
  return TAG.exec(body)?.[1];
}

export function tagged(tag: string, text: string): string {
  return `<!-- planlock:${tag} -->\n${text}`;
}

/**
 * The App's comments on one pull request, each known by the tag that it starts with. They are read in every pass:
 * a write that seemed to fail may have landed, and people can edit or delete them.
 */
export class Conversation {
  readonly #github: RepositoryApi;
  readonly #pull: number;
  readonly #comments: Comment[];

  private constructor(github: RepositoryApi, pull: number, comments: Comment[]) {
    this.#github = github;
    this.#pull = pull;
    this.#comments = comments;
  }

  static async read(github: RepositoryApi, pull: number): Promise<Conversation> {
    return new Conversation(github, pull, await ownComments(github, pull));
  }

  /** A summary whose tag was edited away is still known by its id. */
  find(tag: string, knownId: number | null = null): Comment | undefined {
    return (
      this.#comments.find((comment) => comment.id === knownId) ??
      this.#comments.find((comment) => tagOf(comment) === tag)
    );
  }

  async postOnce(tag: string, text: string): Promise<void> {
    if (this.find(tag) === undefined)
      this.#comments.push(await createComment(this.#github, this.#pull, tagged(tag, text)));
  }

  async keepCurrent(tag: string, knownId: number | null, text: string): Promise<Comment> {
    const [existing, body] = [this.find(tag, knownId), tagged(tag, text)];
    if (existing === undefined) return createComment(this.#github, this.#pull, body);
    return existing.body.trim() === body ? existing : editComment(this.#github, existing.id, body);
  }

  /** A request that timed out can land after its successor has looked and posted. */
  async removeRepeats(summaryId: number | null): Promise<void> {
    for (const comment of this.#comments) {
      const tag = tagOf(comment);
      const first = tag === undefined ? comment : this.find(tag, tag === SUMMARY_TAG ? summaryId : null);
      if (first !== comment) await deleteComment(this.#github, comment.id);
    }
  }
}
