import { code, plural } from "../../../domain/text/text.ts";
import { deliveredPayload, deliveriesSince, failedDeliveries, hasFailed } from "../../github/accounts/deliveries.ts";
import type { Delivery } from "../../github/accounts/deliveries.ts";
import { readEvent } from "../../webhooks/events.ts";
import type { ExpectedWebhook, PullContext } from "./context.ts";
import { Broken, explain, NotTried } from "./trial.ts";

/** Of all the App's repositories, while the trial lasts. */
const MAX_DELIVERIES = 2000;

/** The App's deliveries for the scratch repository since the first push. They are logged whether or not they arrive. */
export class DeliveryLog {
  readonly #context: PullContext;
  readonly #payloads = new Map<string, unknown>();

  constructor(context: PullContext) {
    this.#context = context;
  }

  /** Newest first. */
  async read(): Promise<Delivery[]> {
    const { scratch, startedAt } = this.#context;
    const deliveries = await deliveriesSince(scratch.app, startedAt, MAX_DELIVERIES);
    return deliveries.filter(({ repository_id }) => repository_id === scratch.github.repository.id);
  }

  /** What is amiss with the webhook, as a clause, or nothing when one of the deliveries is it. */
  async complaint(deliveries: readonly Delivery[], expected: ExpectedWebhook): Promise<string | undefined> {
    const { event, action } = expected;
    const name = code(action === null ? event : `${event}.${action}`);
    let complaint = `The log has no ${name}. Is the App subscribed to it?`;
    for (const delivery of deliveries.filter((each) => each.event === event && each.action === action)) {
      const { guid } = delivery;
      if (!this.#payloads.has(guid))
        this.#payloads.set(guid, await deliveredPayload(this.#context.scratch.app, delivery));
      try {
        const payload = this.#payloads.get(guid);
        const { repository, effects } = readEvent(event, guid, payload);
        const isOurs = repository.installationId === this.#context.scratch.github.repository.installationId;
        if (isOurs && expected.matches(effects, payload)) return undefined;
        complaint = `No ${name} says what was done.`;
      } catch (error) {
        return `${name}: ${explain(error)}`;
      }
    }
    return complaint;
  }
}

export async function tryWebhooks(context: PullContext, log: DeliveryLog): Promise<void> {
  const { trial, scratch, expected, startedAt } = context;
  let deliveries: Delivery[] = [];
  const complaints = new Map<ExpectedWebhook, string | undefined>();
  // One wait for them all.
  const failure = await trial
    .read(
      async () => {
        deliveries = await log.read();
        for (const each of expected) complaints.set(each, await log.complaint(deliveries, each));
      },
      () => [...complaints.values()].some(Boolean) && "some are missing",
    )
    .catch((error: unknown) => (error instanceof Broken ? undefined : error));

  for (const id of new Set(expected.map(({ assumption }) => assumption))) {
    await trial.check(id, () => {
      if (failure !== undefined) throw new NotTried(`The App's delivery log cannot be read. ${explain(failure)}`);
      const own = expected.filter(({ assumption }) => assumption === id);
      const wrong = own.flatMap((each) => complaints.get(each) ?? []);
      if (wrong.length > 0) throw new Broken(wrong.join(" "));
      return `A server can read ${own.map(({ event, action }) => code(action ?? event)).join(", ")}.`;
    });
  }
  await trial.check("webhook-queue", () => {
    throw new NotTried("A queue needs a rule on its branch, and this trial changes no settings.");
  });

  await trial.check("failed-deliveries", async () => {
    const failed = deliveries.filter(hasFailed);
    await trial.read(
      () => failedDeliveries(scratch.app, startedAt, MAX_DELIVERIES),
      (found) => {
        const missed = failed.find(({ id }) => !found.some((each) => each.id === id));
        return missed !== undefined && `it leaves out one with the status ${missed.status_code}`;
      },
    );
    if (failed.length === 0) throw new NotTried("None failed. To try it, run this while the server is stopped.");
    return `It found ${plural(failed.length, "failure")}.`;
  });
}
