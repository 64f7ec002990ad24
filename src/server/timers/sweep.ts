import { groupBy } from "../../domain/collections/group-by.ts";
import { messageOf } from "../../domain/text/text.ts";
import { DatabaseFault } from "../database/faults.ts";
import { failedDeliveries, redeliver, type Delivery } from "../github/accounts/deliveries.ts";
import { installationIds } from "../github/accounts/installations.ts";
import type { Services } from "../services.ts";
import { expire } from "./expire.ts";
import { sweepInstallation, type Attempt } from "./sweep-repositories.ts";

/** A command that arrives later than this would surprise whoever wrote it. */
const REDELIVER_WITHIN_MS = 60 * 60 * 1000;
const MAX_DELIVERIES_READ = 2000;
const MAX_FAILURES = 10;

/** The events that listing the open pull requests could not make up for. */
function worthRepeating({ event, action }: Delivery): boolean {
  const kinds = ["issue_comment.created", "pull_request.closed", "merge_group.checks_requested"];
  return (
    kinds.includes(`${event}.${action}`) || ["pull_request_review", "push"].includes(event) || action === "rerequested"
  );
}

/** A command is only ever taken from its `created` event, so a lost one is asked for again rather than read back. */
async function repeatLostWebhooks({ app, store, health }: Services, failed: readonly Delivery[]): Promise<void> {
  // A webhook that is refused again would use up its tries.
  if (health.trouble !== undefined) return;
  const attempts = groupBy(failed.filter(worthRepeating).toReversed(), ({ guid }) => guid);
  for (const failures of attempts.values()) {
    const latest = failures.at(-1);
    if (latest === undefined || failures.length >= MAX_FAILURES) continue;
    const name = `redelivery:${latest.id}`;
    if (await store.locks.isDone(name)) continue;
    await redeliver(app, latest);
    await store.locks.once(name, REDELIVER_WITHIN_MS * 2);
  }
}

/**
 * Makes up for lost webhooks, and removes what has expired. One server does it in each period, or `early`. One part's
 * failure spares the others.
 */
export async function sweep(services: Services, early = false): Promise<void> {
  const { app, store, settings, log } = services;
  if (!(await store.locks.once("sweep", settings.sweepMs)) && !early) return;
  const attempt: Attempt = async (part, work, about) => {
    try {
      await work();
      return true;
    } catch (error) {
      // The database's health has logged its own faults.
      log[error instanceof DatabaseFault ? "debug" : "warn"](
        { ...about, part, reason: messageOf(error) },
        "A sweep failed in part, and is repeated in the next period.",
      );
      return false;
    }
  };
  let failed: Delivery[] = [];
  const redeliveries = attempt("redeliveries", async () => {
    failed = await failedDeliveries(app, Date.now() - REDELIVER_WITHIN_MS, MAX_DELIVERIES_READ);
    await repeatLostWebhooks(services, failed);
  });
  await Promise.all([redeliveries, expire(services, attempt)]);
  await attempt("installations", async () => {
    for (const id of await installationIds(app))
      await attempt(`installation ${id}`, () => sweepInstallation(services, id, failed, attempt));
  });
}
