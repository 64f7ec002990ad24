import { currentComments, type OwnComment } from "../../domain/github-lag/own-writes.ts";
import { GitHubPaused, statusOf, GitHubLagging } from "../github/client/failures.ts";
import { createComment, deleteComment, editComment, ownComments } from "../github/writes/comments.ts";
import type { RepoServices } from "../services.ts";
import type { Lists } from "../store/recent-reads.ts";

const TAG = /^<!-- planlock:([\w:-]+) -->/;

/** How long a comment that may have been posted gets to show up, before it is posted again. */
const SHOW_UP_MS = 3500;

export const SUMMARY_TAG = "summary";

export function tagOf({ body }: OwnComment): string | undefined {
  return TAG.exec(body)?.[1];
}

export function untagged({ body }: OwnComment): string {
  return body.replace(TAG, "").trim();
}

export function answerTag(commandId: string): string {
  return `answer:${commandId}`;
}

/** The id of the command that the comment answers. */
export function answeredBy(comment: OwnComment): string | undefined {
  return /^answer:(.+)/.exec(tagOf(comment) ?? "")?.[1];
}

export function tagged(tag: string, text: string): string {
  return `<!-- planlock:${tag} -->\n${text}`;
}

/** As GitHub gives them, which it is asked for once. */
export async function listComments(
  { github }: RepoServices,
  pull: number,
  lists: Lists,
): Promise<{ listed: OwnComment[]; at: number }> {
  return (lists.comments ??= { at: Date.now(), listed: await ownComments(github, pull) });
}

/** The App's comments on one pull request, each known by the tag that it starts with. People can edit or delete them. */
export class Conversation {
  readonly #services: RepoServices;
  readonly #pull: number;
  readonly #comments: OwnComment[];

  private constructor(services: RepoServices, pull: number, comments: OwnComment[]) {
    this.#services = services;
    this.#pull = pull;
    this.#comments = comments;
  }

  static async read(services: RepoServices, pull: number, lists: Lists): Promise<Conversation> {
    const { listed, at } = await listComments(services, pull, lists);
    const changes = await services.store.ownWrites.comments(services.github.repository.id, pull);
    return new Conversation(services, pull, currentComments(listed, at, changes));
  }

  /** `knownId` finds a comment whose tag someone has edited away. */
  find(tag: string, knownId: number | null = null): OwnComment | undefined {
    return (
      this.#comments.find((comment) => comment.id === knownId) ??
      this.#comments.find((comment) => tagOf(comment) === tag)
    );
  }

  async postOnce(tag: string, text: string): Promise<void> {
    if (this.find(tag) === undefined) await this.#post(tag, tagged(tag, text));
  }

  async keepCurrent(tag: string, knownId: number | null, text: string): Promise<OwnComment> {
    const [existing, body] = [this.find(tag, knownId), tagged(tag, text)];
    if (existing === undefined) return this.#post(tag, body);
    if (existing.body.trim() === body) return existing;
    await this.#remember("attempted", { ...existing, body });
    try {
      return await this.#remember("written", await editComment(this.#services.github, existing.id, body));
    } catch (error) {
      if (statusOf(error) === 404) await this.#remember("deleted", existing);
      throw error;
    }
  }

  /** A request that timed out can land after its successor has looked and posted. */
  async removeRepeats(summaryId: number | null): Promise<void> {
    for (const comment of this.#comments) {
      const tag = tagOf(comment);
      const first = tag === undefined ? comment : this.find(tag, tag === SUMMARY_TAG ? summaryId : null);
      if (first === comment) continue;
      await deleteComment(this.#services.github, comment.id);
      await this.#remember("deleted", comment);
    }
  }

  async #post(tag: string, body: string): Promise<OwnComment> {
    const { store, github } = this.#services;
    const inDoubt = `posting:${github.repository.id}:${this.#pull}:${tag}`;
    if (await store.locks.isDone(inDoubt)) throw new GitHubLagging();
    try {
      const comment = await this.#remember("written", await createComment(github, this.#pull, body));
      this.#comments.push(comment);
      return comment;
    } catch (error) {
      const status = statusOf(error) ?? 0;
      const refused = error instanceof GitHubPaused || (status >= 400 && status < 500);
      if (!refused) await store.locks.once(inDoubt, SHOW_UP_MS);
      throw error;
    }
  }

  async #remember(kind: "written" | "attempted" | "deleted", { id, body, updatedAt }: OwnComment): Promise<OwnComment> {
    const { store, github } = this.#services;
    await store.ownWrites.saveComment(github.repository.id, this.#pull, { kind, id, body, updatedAt });
    return { id, body, updatedAt };
  }
}
