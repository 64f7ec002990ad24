import { logFields, type LogFields } from "../core/log-fields.ts";
import type { Repository } from "../core/repository.ts";
import { branchSubject, pullSubject } from "../core/subject.ts";
import { messageOf } from "../core/text.ts";
import { branchTip } from "../github/branches.ts";
import { failedDeliveries, redeliver, type Delivery } from "../github/deliveries.ts";
import { installationIds, repositoriesOf } from "../github/installations.ts";
import { openPulls } from "../github/pulls.ts";
import { keepEvidenceLogs, trimAuditLogs } from "./retention.ts";
import { admit, type Services } from "./services.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
/** A command that arrives later than this would surprise whoever wrote it. */
const REDELIVER_WITHIN_MS = 60 * 60 * 1000;
const MAX_DELIVERIES_READ = 2000;
const MAX_FAILURES = 10;

/** Those whose news a look at the open pull requests could miss. */
function worthRepeating({ event, action }: Delivery): boolean {
  const kinds = ["issue_comment.created", "pull_request.closed", "merge_group.checks_requested"];
  return kinds.includes(`${event}.${action}`) || event === "pull_request_review" || action === "rerequested";
}

/** A command is only ever taken from its `created` event, so a lost one is asked for again rather than read back. */
async function repeatLostWebhooks({ app, store }: Services): Promise<void> {
  const failed = (await failedDeliveries(app, Date.now() - REDELIVER_WITHIN_MS, MAX_DELIVERIES_READ)).filter(
    worthRepeating,
  );
  const attempts = new Map<string, Delivery[]>();
  for (const delivery of failed.toReversed())
    attempts.set(delivery.guid, [...(attempts.get(delivery.guid) ?? []), delivery]);
  for (const failures of attempts.values()) {
    const latest = failures.at(-1);
    if (latest === undefined || failures.length >= MAX_FAILURES) continue;
    const name = `redelivery:${latest.id}`;
    if (await store.locks.isDone(name)) continue;
    await redeliver(app, latest);
    await store.locks.once(name, REDELIVER_WITHIN_MS * 2);
  }
}

/** Wakes only what looks different from last time: a pass over every pull request would use up the rate limit. */
async function sweepRepository(services: Services, repository: Repository, pushedAt: string): Promise<void> {
  const { store } = services;
  const github = admit(services, repository);
  if (github === undefined) return;
  await store.repositories.remember(repository);
  const pulls = await openPulls(github);
  const tips = new Map<string, string | undefined>();
  for (const branch of new Set(pulls.flatMap(({ baseRef, defaultBranch }) => [baseRef, defaultBranch]))) {
    tips.set(branch, await branchTip(github, branch));
  }
  const before = await store.repositories.lastSwept(repository.id);
  const looks = [`pushed ${pushedAt}`];
  if (!before.has(`pushed ${pushedAt}`)) await store.schedule.wake(branchSubject(repository.id));
  for (const { number, head, baseRef, draft, updatedAt, defaultBranch } of pulls) {
    const look = [
      number,
      head,
      baseRef,
      draft,
      updatedAt,
      tips.get(baseRef),
      tips.get(defaultBranch),
      JSON.stringify(github.admission.limits),
    ].join(" ");
    looks.push(look);
    if (!before.has(look)) await store.schedule.wake(pullSubject(repository.id, number));
  }
  const open = new Set(pulls.map(({ number }) => number));
  for (const subject of await store.records.openSubjects(repository.id)) {
    if (subject.kind !== "pull" || !open.has(subject.number)) await store.schedule.wake(subject);
  }
  await store.repositories.saveSwept(repository.id, looks, DAY_MS);
}

/** Makes up for lost webhooks. One server does it in each period, and one part's failure spares the others. */
export async function sweep(services: Services): Promise<void> {
  const { app, store, settings, log } = services;
  if (!(await store.locks.once("sweep", settings.sweepMs))) return;
  const attempt = async (part: string, work: () => Promise<void>, about?: LogFields): Promise<void> => {
    await work().catch((error: unknown) =>
      log.warn(
        { ...about, part, reason: messageOf(error) },
        "A sweep for lost webhooks failed in part, and is repeated in the next period.",
      ),
    );
  };
  await attempt("redeliveries", () => repeatLostWebhooks(services));
  await attempt("evidence", () => keepEvidenceLogs(services, Date.now()));
  await attempt("audit logs", () => trimAuditLogs(services, Date.now()));
  await attempt("storage", () => services.artifacts.prune(Date.now()));
  await attempt("installations", async () => {
    for (const id of await installationIds(app)) {
      await attempt(`installation ${id}`, async () => {
        for (const { pushedAt, ...repository } of await repositoriesOf(app, id)) {
          await attempt("repository", () => sweepRepository(services, repository, pushedAt), logFields(repository));
        }
      });
    }
  });
}
