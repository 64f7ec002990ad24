import { Webhooks } from "@octokit/webhooks";
import { admission } from "../../config/operator/allowlist.ts";
import type { Repository } from "../../domain/stacks/repository.ts";
import type { Services } from "../services.ts";
import type { Store } from "../store/store.ts";
import { checkTopic } from "../store/watches.ts";
import { recordBranchMove } from "./base-pushes.ts";
import type { WebhookEffect } from "./effects.ts";
import { EVENTS, readEvent } from "./events.ts";

async function record(store: Store, repositoryId: number, effect: WebhookEffect): Promise<void> {
  switch (effect.kind) {
    case "announced":
      return store.announcements.add(repositoryId, effect.pull, effect.announcements);
    case "comment-changed":
      return store.ownWrites.saveComment(repositoryId, effect.pull, effect.change);
    case "wake":
      return store.schedule.wake(effect.subject);
    case "check":
      return store.schedule.makeDue(await store.watches.watching(repositoryId, [checkTopic(effect.sha, effect.name)]));
    case "command":
      await store.inbox.add(effect.subject, effect.command);
      return store.schedule.makeDue([effect.subject]);
    case "branch":
      return recordBranchMove(store, repositoryId, effect);
  }
}

/**
 * A webhook decides nothing. It stores what GitHub announced and any command, and marks its subject as due; ../timers
 * then begins a reconcile in ../reconcile. So the order of webhooks does not matter, and none needs the API client that
 * Probot's own receiver would build for each.
 */
export function receiver(services: Services): Webhooks {
  const { store, health, log, operator, settings } = services;
  const webhooks = new Webhooks({ secret: settings.webhookSecret });
  const takesAliases = (repository: Repository): boolean => admission(operator, repository)?.atlantisCommands === true;
  for (const name of EVENTS) {
    webhooks.on(name, async ({ id, payload }) => {
      const { repository, effects } = readEvent(name, id, payload, takesAliases);
      if (effects.length === 0) return;
      const refusal = await health.refusal();
      if (refusal !== undefined) throw refusal;
      // Also when it is not listed, since a rename can take a known repository off the list.
      await store.repositories.remember(repository);
      if (admission(operator, repository) === undefined) {
        const message = "A webhook was ignored: `repos` in the operator's file does not list its repository.";
        return log.info({ repository: `${repository.owner}/${repository.name}` }, message);
      }
      await store.transaction(repository.id, async (inside) => {
        for (const effect of effects) await record(inside, repository.id, effect);
      });
    });
  }
  return webhooks;
}
