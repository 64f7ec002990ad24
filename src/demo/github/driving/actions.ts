import type { Site } from "../site.ts";
import type { SiteEvent, WebhookSender } from "../webhooks.ts";

/** One person's action in progress, and the webhooks that it has caused so far. */
export interface Action {
  readonly site: Site;
  readonly events: SiteEvent[];
}

/** Runs people's actions on one repository, one at a time and each in a second of its own. */
export class Actions {
  readonly #site: Site;
  readonly #sender: WebhookSender;
  #last: Promise<unknown> = Promise.resolve();

  constructor(site: Site, sender: WebhookSender) {
    this.#site = site;
    this.#sender = sender;
  }

  /** Webhooks go out after the turn ends, so a slow receiver delays no one else's action. */
  async perform<T>(change: (action: Action) => T | Promise<T>): Promise<T> {
    const action: Action = { site: this.#site, events: [] };
    const turn = this.#last.then(() => {
      this.#site.clock.advance();
      return change(action);
    });
    this.#last = turn.catch(() => undefined);
    const result = await turn;
    await this.#sender.send(action.events);
    return result;
  }
}
