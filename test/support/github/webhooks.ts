import { setTimeout as sleep } from "node:timers/promises";
import type { AppSettings, Site } from "../../../src/demo/github/site.ts";
import { UNREACHABLE, WebhookSender, type Envelope, type Webhook } from "../../../src/demo/github/webhooks.ts";
import type { Misbehaviour } from "./misbehaviour.ts";

/** Sends each webhook as `Misbehaviour` decides: at once, late, twice, when released, or never. */
export class UnreliableSender extends WebhookSender {
  readonly webhooks: Webhook[] = [];
  readonly #misbehaviour: Misbehaviour;
  readonly #held: Envelope[] = [];

  constructor(site: Site, settings: AppSettings, misbehaviour: Misbehaviour) {
    super(site, settings);
    this.#misbehaviour = misbehaviour;
  }

  async release(reverse: boolean): Promise<void> {
    const held = this.#held.splice(0);
    for (const envelope of reverse ? held.toReversed() : held) await this.deliver(envelope, false);
  }

  protected override async dispatch(envelope: Envelope): Promise<boolean> {
    this.webhooks.push(envelope.webhook);
    const plan = this.#misbehaviour.deliveryOf(envelope.webhook);
    let heard = false;
    if (plan === "hold") this.#held.push(envelope);
    else if (plan === "drop") this.log(envelope, false, UNREACHABLE, 0);
    else if (typeof plan === "object" && "lateMs" in plan) this.#deliverAfter(plan.lateMs, envelope, false);
    else heard = await this.deliver(envelope, false);
    if (plan === "twice") await this.deliver(envelope, true);
    if (typeof plan === "object" && "againAfterMs" in plan) this.#deliverAfter(plan.againAfterMs, envelope, true);
    return heard;
  }

  #deliverAfter(milliseconds: number, envelope: Envelope, redelivery: boolean): void {
    const wait = new AbortController();
    const delivered = sleep(milliseconds, undefined, { signal: wait.signal })
      .then(
        () => this.deliver(envelope, redelivery),
        () => false,
      )
      .finally(() => this.inFlight.delete(wait));
    this.inFlight.set(wait, delivered);
  }
}
