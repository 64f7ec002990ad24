import { code } from "../../../domain/text/text.ts";
import { tryChecks } from "./checks.ts";
import { tryComments } from "./comments.ts";
import type { PullContext, TrialContext } from "./context.ts";
import { tryMerge } from "./merge.ts";
import { openPull, tryPull, tryPush } from "./pull.ts";
import { tryReplies } from "./replies.ts";
import { tryRepository } from "./repository.ts";
import { tryReviews } from "./reviews.ts";
import { tryServer } from "./server.ts";
import { tryTokens, tryTokenScope } from "./tokens.ts";
import { DeliveryLog, tryWebhooks } from "./webhooks.ts";

/** Each step records its own outcomes. One that fails stops only what cannot go on without it. */
export async function tryAssumptions(start: TrialContext, say: (line: string) => void): Promise<void> {
  const { trial, scratch, throwaway } = start;
  say("Trying tokens and replies");
  const runTokens = await tryTokens(start);
  await tryReplies(start);

  say(`Opening a pull request into ${code(throwaway.base)}`);
  let context: PullContext | undefined;
  await trial.check("opened", async () => {
    context = { ...(await openPull(start)), runTokens };
    return `${scratch.app.pullUrl(scratch.github.repository, context.number)} stays, closed: GitHub deletes none.`;
  });
  if (context === undefined) return;
  await tryPull(context);
  await tryRepository(context);
  await tryTokenScope(context);

  say("Writing check runs, and pushing");
  await tryChecks(context);
  await tryPush(context);

  say("Commenting and reviewing");
  await tryComments(context);
  await tryReviews(context);

  say("Waiting for your server");
  const log = new DeliveryLog(context);
  await tryServer(context, log);

  say("Merging, and reading the App's delivery log");
  await tryMerge(context);
  await tryWebhooks(context, log);
}
