import type { Docket } from "../core/docket.ts";
import { assessGroup, decideGroup } from "../core/group.ts";
import type { Subject } from "../core/subject.ts";
import { nextLook } from "../core/timers.ts";
import type { RepositoryApi } from "../github/app.ts";
import { readGroup } from "../github/branches.ts";
import { groupChecks } from "../views/checks.ts";
import { offerRuns } from "./offers.ts";
import { publishGroupChecks } from "./publish-checks.ts";
import type { Services } from "./services.ts";
import { transact } from "./transact.ts";

/** One pass over a merge queue's commit. Returns when it next needs one. */
export async function reconcileGroup(
  services: Services,
  github: RepositoryApi,
  subject: Extract<Subject, { kind: "group" }>,
): Promise<number | undefined> {
  const { store, settings } = services;
  const facts = await readGroup(github, subject);
  const heartbeats = await store.heartbeats.of(await store.records.docket(subject));
  const now = Date.now();
  const decision = await transact(services, subject, (records) => decideGroup({ ...records, facts, heartbeats }, now));
  if (decision.docket.ending !== null) return undefined;
  await offerRuns(services, subject, decision.docket);

  const pulls = new Map<number, Docket>();
  for (const open of await store.records.openSubjects(subject.repositoryId)) {
    if (open.kind === "pull") pulls.set(open.number, await store.records.docket(open));
  }
  await publishGroupChecks(services, github, subject, subject.head, groupChecks(assessGroup(decision, facts, pulls)));
  return nextLook(decision.docket, settings.leaseMs, now);
}
