import { code } from "../../../domain/text/text.ts";
import { tryChecks } from "./checks.ts";
import { tryComments } from "./comments.ts";
import { tryMerge } from "./merge.ts";
import { openPull, tryPull, tryPush } from "./pull.ts";
import { tryReplies } from "./replies.ts";
import { tryRepository } from "./repository.ts";
import { tryReviews } from "./reviews.ts";
import type { Scene, Setting } from "./scene.ts";
import { tryServer } from "./server.ts";
import { tryTokens, tryTokenScope } from "./tokens.ts";
import { DeliveryLog, tryWebhooks } from "./webhooks.ts";

/** Each step records its own outcomes. One that fails stops only what cannot go on without it. */
export async function walk(setting: Setting, say: (line: string) => void): Promise<void> {
  const { trial, scratch, throwaway } = setting;
  say("Trying tokens and replies");
  const runTokens = await tryTokens(setting);
  await tryReplies(setting);

  say(`Opening a pull request into ${code(throwaway.base)}`);
  let scene: Scene | undefined;
  await trial.check("opened", async () => {
    scene = { ...setting, runTokens, expected: [], ...(await openPull(setting)) };
    return `${scratch.app.pullUrl(scratch.github.repository, scene.number)} stays, closed: GitHub deletes none.`;
  });
  if (scene === undefined) return;
  await tryPull(scene);
  await tryRepository(scene);
  await tryTokenScope(scene);

  say("Writing check runs, and pushing");
  await tryChecks(scene);
  await tryPush(scene);

  say("Commenting and reviewing");
  await tryComments(scene);
  await tryReviews(scene);

  say("Waiting for your server");
  const log = new DeliveryLog(scene);
  await tryServer(scene, log);

  say("Merging, and reading the App's delivery log");
  await tryMerge(scene);
  await tryWebhooks(scene, log);
}
