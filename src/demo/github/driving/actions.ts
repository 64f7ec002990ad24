import type { Site } from "../site.ts";
import type { WebhookSender, SiteEvent } from "../webhooks.ts";
import pLimit from "p-limit";

/** One person's action in progress, and the webhooks that it has caused so far. */
export interface Action {
  readonly site: Site;
  readonly events: SiteEvent[];
}

/** Runs people's actions on one repository, one at a time, each in a second of its own. */
export class Actions {
  readonly #site: Site;
  readonly #sender: WebhookSender;
  readonly #oneAtATime = pLimit(1);

  constructor(site: Site, sender: WebhookSender) {
    this.#site = site;
    this.#sender = sender;
  }

  /** Webhooks go out after the change is made, so a slow receiver delays no one else's action. */
  async perform<T>(change: (action: Action) => T | Promise<T>): Promise<T> {
    const action: Action = { site: this.#site, events: [] };
    const result = await this.#oneAtATime(() => {
      this.#site.clock.advance();
      return change(action);
    });
    await this.announce(action.events);
    return result;
  }

  /** Resolves to whether the App has accepted a webhook for each event. */
  protected announce(events: readonly SiteEvent[]): Promise<boolean> {
    return this.#sender.send(events);
  }
}
