import { randomUUID } from "node:crypto";
import { Webhooks } from "@octokit/webhooks";
import type { Json } from "./payloads/accounts.ts";
import { receives, type EventName } from "./permissions.ts";
import type { RepositoryRecord } from "./records.ts";
import type { AppSettings, Site } from "./site.ts";

/** As on github.com. An Enterprise Server waits for 30 seconds [D troubleshooting-webhooks]. */
const ANSWER_MILLISECONDS = 10_000;
/**
 * Odd and above 2^53, as are the ids after it: a client that rounds one to a double finds nothing. Ids are 64-bit
 * [API hook-delivery-item].
 */
const FIRST_DELIVERY_ID = 3_800_000_000_000_000_001n;

export interface SiteEvent {
  readonly event: EventName;
  readonly action: string | undefined;
  readonly repository: RepositoryRecord;
  readonly payload: Json;
}

export interface Webhook extends Omit<SiteEvent, "repository"> {
  readonly guid: string;
}

export interface Envelope {
  readonly webhook: Webhook;
  readonly repository: RepositoryRecord;
}

interface Answer {
  readonly statusCode: number;
  readonly status: string;
}

export interface Delivery extends Envelope, Answer {
  readonly id: bigint;
  readonly redelivery: boolean;
  readonly deliveredAt: number;
  readonly seconds: number;
}

/** The texts are GitHub's [D troubleshooting-webhooks]. The status codes beside them are [unverified]. */
export const UNREACHABLE: Answer = { statusCode: 502, status: "failed to connect to host" };
const TIMED_OUT: Answer = { statusCode: 504, status: "timed out" };

/**
 * Signs and sends webhooks [D webhook-events-and-payloads]. Like GitHub, it logs a failed delivery and does not try it
 * again [D redelivering-webhooks].
 */
export class WebhookSender {
  /** Oldest first. */
  readonly deliveries: Delivery[] = [];
  readonly #site: Site;
  readonly #settings: AppSettings;
  protected readonly inFlight = new Map<AbortController, Promise<unknown>>();
  #sent = 0;
  #stopped = false;

  constructor(site: Site, settings: AppSettings) {
    this.#site = site;
    this.#settings = settings;
  }

  /** Resolves to whether the App has by now accepted a webhook for each event. */
  async send(events: readonly SiteEvent[]): Promise<boolean> {
    let heard = 0;
    for (const { repository, ...event } of events) {
      const { accepted, suspendedAt } = repository.installation;
      if (!accepted || suspendedAt !== undefined) continue;
      if (!receives(accepted.permissions, accepted.events, event.event)) continue;
      if (await this.dispatch({ repository, webhook: { ...event, guid: randomUUID() } })) heard += 1;
    }
    return heard === events.length;
  }

  /** The one that the App's settings show. */
  get url(): string | undefined {
    return this.#settings.webhookUrls[0];
  }

  redeliver({ webhook, repository }: Delivery): Promise<boolean> {
    return this.deliver({ webhook, repository }, true);
  }

  async answered(): Promise<void> {
    while (this.inFlight.size > 0) await Promise.all(this.inFlight.values());
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const attempt of this.inFlight.keys()) attempt.abort();
    await this.answered();
  }

  /** Resolves to whether the App has accepted the webhook. */
  protected dispatch(envelope: Envelope): Promise<boolean> {
    return this.deliver(envelope, false);
  }

  protected deliver(envelope: Envelope, redelivery: boolean): Promise<boolean> {
    const started = Date.now();
    const attempt = new AbortController();
    const deadline = setTimeout(() => attempt.abort(), ANSWER_MILLISECONDS);
    const logged = this.#post(envelope.webhook, attempt.signal)
      .catch(() => (attempt.signal.aborted ? TIMED_OUT : UNREACHABLE))
      .then((answer) => {
        clearTimeout(deadline);
        this.inFlight.delete(attempt);
        this.log(envelope, redelivery, answer, (Date.now() - started) / 1000);
        return answer.statusCode < 300;
      });
    this.inFlight.set(attempt, logged);
    return logged;
  }

  async #post(webhook: Webhook, signal: AbortSignal): Promise<Answer> {
    const urls = this.#settings.webhookUrls;
    const url = urls[this.#sent++ % urls.length];
    if (url === undefined || this.#stopped) return UNREACHABLE;
    const body = JSON.stringify(webhook.payload);
    const response = await fetch(url, {
      method: "POST",
      redirect: "manual",
      signal,
      body,
      headers: {
        "content-type": "application/json",
        "user-agent": "GitHub-Hookshot/stand-in",
        "x-github-event": webhook.event,
        "x-github-delivery": webhook.guid,
        "x-github-enterprise-host": new URL(this.#site.url).host,
        "x-github-enterprise-version": "3.19.0",
        "x-github-hook-installation-target-id": String(this.#site.app.id),
        "x-github-hook-installation-target-type": "integration",
        "x-hub-signature-256": await new Webhooks({ secret: this.#site.app.webhookSecret }).sign(body),
      },
    });
    await response.arrayBuffer();
    return { statusCode: response.status, status: response.ok ? "OK" : `Invalid HTTP Response: ${response.status}` };
  }

  protected log(envelope: Envelope, redelivery: boolean, answer: Answer, seconds: number): void {
    const id = FIRST_DELIVERY_ID + 10n * BigInt(this.deliveries.length);
    this.deliveries.push({ ...envelope, ...answer, id, redelivery, seconds, deliveredAt: this.#site.clock.now() });
  }
}
