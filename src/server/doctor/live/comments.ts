import { z } from "zod";
import type { Command } from "../../../domain/commands/command.ts";
import { GitHubTime, Login } from "../../github/client/api.ts";
import {
  createComment,
  deleteComment,
  editComment,
  ownComments,
  ownCommentsSince,
  type Comment,
} from "../../github/writes/comments.ts";
import type { PullContext } from "./context.ts";
import { filler } from "./filler.ts";
import { tryPeople } from "./repository.ts";
import { Broken } from "./trial.ts";

/** It has none of a server's tags, so a server leaves it alone. */
const TEXT = "A trial by `planlock doctor --live`.";
/** A real command, which does nothing but get an answer. */
const COMMAND = "/planlock help";

const Posted = z.object({ id: z.number(), created_at: GitHubTime, user: z.object({ login: Login }) });

export async function tryComments(context: PullContext): Promise<void> {
  const { trial, scratch, number, expected } = context;
  const { github, person } = scratch;
  let theirs: z.infer<typeof Posted> | undefined;
  await trial.prepare("webhook-comment", async () => {
    const route = "POST /repos/{owner}/{repo}/issues/{issue_number}/comments";
    const request = { issue_number: number, body: COMMAND };
    theirs = await trial.write(async () => Posted.parse(await person.act(route, request)));
    const { id, user, created_at } = theirs;
    const isTheirs = ({ commentId, author, at }: Command): boolean =>
      commentId === id && author === user.login && at === created_at;
    expected.push({
      assumption: "webhook-comment",
      event: "issue_comment",
      action: "created",
      matches: (effects) => effects.some((each) => each.kind === "command" && isTheirs(each.command)),
    });
  });
  if (theirs !== undefined) await tryPeople(context, theirs.user.login);

  let ours: Comment | undefined;
  const isKnown = await trial.check("comment-author", async () => {
    const { id } = (ours = await trial.write(() => createComment(github, number, TEXT)));
    const own = await trial.read(
      () => ownComments(github, number),
      (comments) => !comments.some((each) => each.id === id) && "the App's comment is not among its own",
    );
    if (own.some((each) => each.id === theirs?.id)) throw new Broken("Your comment is taken for the App's.");
    return theirs === undefined ? "There was no comment of yours to tell it from." : "";
  });
  if (!isKnown || ours === undefined) return;
  const { id, updatedAt: createdAt } = ours;

  let changedAt = createdAt;
  await trial.check("comment-edit", async () => {
    const body = filler(TEXT);
    await trial.nextSecond();
    changedAt = (await trial.write(() => editComment(github, id, body))).updatedAt;
    if (changedAt <= createdAt) throw new Broken("Its `updated_at` did not move.");
    await trial.read(
      async () => (await ownComments(github, number)).find((each) => each.id === id),
      (comment) => comment?.body.trim() !== body && "it does not read as it was written",
    );
  });

  // GitHub's "after" may leave out that very second.
  await trial.check("comment-since", async () => {
    await trial.read(
      async () => {
        for await (const comment of ownCommentsSince(github, changedAt - 1000))
          if (comment.id === id) return comment.pull;
        return undefined;
      },
      (pull) => pull !== number && "the list lacks the App's comment on this pull request",
    );
  });
  // It is long, and of no use to a reader. Whether it goes changes no outcome.
  await deleteComment(github, id).catch(() => {});
}
