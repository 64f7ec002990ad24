import { z } from "zod";
import { Actions, type Action } from "../../../../src/demo/github/driving/actions.ts";
import type { RepositoryRecord } from "../../../../src/demo/github/records.ts";
import type { Site } from "../../../../src/demo/github/site.ts";
import type { WebhookSender, SiteEvent } from "../../../../src/demo/github/webhooks.ts";
import type { Replicas } from "../replicas.ts";

const PushPayload = z.object({
  ref: z.string().transform((ref) => ref.replace("refs/heads/", "")),
  before: z.string(),
  after: z.string(),
  forced: z.boolean(),
  deleted: z.literal(false),
  created: z.boolean(),
  pusher: z.object({ name: z.string() }),
});

/** Each action changes the true state, and replicas show it later. Its pushes go into the branch's activity. */
export class ReplicatedActions extends Actions {
  readonly #replicas: Replicas;
  readonly #repository: RepositoryRecord;

  constructor(site: Site, sender: WebhookSender, replicas: Replicas, repository: RepositoryRecord) {
    super(site, sender);
    this.#replicas = replicas;
    this.#repository = repository;
  }

  override perform<T>(change: (action: Action) => T | Promise<T>): Promise<T> {
    return super.perform((action) =>
      this.#replicas.change(this.#repository, async () => {
        const result = await change(action);
        this.#recordPushes(action);
        return result;
      }),
    );
  }

  /** A change of settings: it waits for no other action and sends no webhook. */
  configure(change: () => void): void {
    this.#replicas.changeSettings(this.#repository, change);
  }

  protected override async announce(events: readonly SiteEvent[]): Promise<boolean> {
    const heard = (await super.announce(events)) && events.length > 0;
    // No client can know of a change that neither a webhook nor a read shows, so the next action waits for one of them.
    if (!heard) await this.#replicas.catchUp();
    return heard;
  }

  #recordPushes({ site, events }: Action): void {
    for (const { event, payload } of events) {
      const push = event === "push" && PushPayload.safeParse(payload).data;
      if (!push) continue;
      const { ref: branch, after, forced } = push;
      const moved = { branch, before: push.created ? undefined : push.before, after, forced };
      (this.#repository.pushes ??= []).push({
        ...moved,
        id: site.nextId(),
        pusher: push.pusher.name,
        at: site.clock.now(),
      });
    }
  }
}
