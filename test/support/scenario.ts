import { dirname } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";
import { NO_MISBEHAVIOUR } from "./github/stand-in.ts";
import { schemaViolations } from "./github-schemas.ts";
import { install, until } from "./installation.mjs";
import { misbehaveIn, misbehaviourReport } from "./misbehaviour.ts";

export * from "./repository.mjs";
export * from "./people.mjs";
export { everythingStored, stampOf } from "./stored.mjs";
export { until } from "./installation.mjs";

/**
 * One installation for a whole file. After each test, its traffic is held to GitHub's schemas and limits.
 * In test/scenarios its GitHub misbehaves from a seed, until a test calls `github.misbehave(false)`.
 */
export function useInstallation({ misbehaves = true, ...options }: Record<string, unknown> = {}) {
  const holder: any = {};
  beforeAll(async () => void Object.assign(holder, await install(options)));
  beforeEach(({ task }) => {
    if (misbehaves && dirname(task.file.name) === "test/scenarios") misbehaveIn(task, holder.github);
  });
  afterEach(async ({ task }) => {
    const { github } = holder;
    Object.assign(github, NO_MISBEHAVIOUR, { onCheck: undefined });
    github.misbehave(false);
    github.freezeClock(false);
    // Sweeps pass over them, so that a test neither pays for earlier ones nor has its faults used up by them.
    github.archiveRepositories();
    holder.earlierRepositories = holder.repositoryCount;
    const violations = [...github.violations.splice(0), ...schemaViolations(github)];
    if (task.result?.state === "fail" || violations.length > 0)
      console.log(`${holder.output().slice(-6000)}\n${misbehaviourReport(task, github)}`);
    github.traffic.length = 0;
    github.webhooks.length = 0;
    github.mishaps.length = 0;
    expect(violations).toEqual([]);
  });
  afterAll(() => holder.stop());
  return holder;
}

/** Resolves once a reconcile that began after this call has ended, and no other is waiting. */
export async function reconciled({ database, store }, repo, pull) {
  const subject = { kind: "pull", repositoryId: repo.id, number: pull.number };
  const row = database.sql.selectFrom("schedule").selectAll().where("subject", "=", `${repo.id}:pull:${pull.number}`);
  await store.schedule.makeDue([subject]);
  await until(`#${pull.number} is reconciled`, async () => {
    const { lease = null, due_at: due = null } = (await row.executeTakeFirst()) ?? {};
    if (lease !== null || (due !== null && due <= Date.now())) return false;
    // One that failed or found GitHub lagging has left a note.
    const setbacks = database.sql.selectFrom("working_data").select("name");
    return (await setbacks.where("scope", "=", `setbacks ${repo.id}:pull:${pull.number}`).execute()).length === 0;
  });
}

/** Without the requests for earlier tests' repositories, whose last passes may still be running. */
export function requests({ github, earlierRepositories = 0 }) {
  const numberOf = (path) => Number(/^\/repos\/acme\/infra-(\d+)\b/.exec(path)?.[1] ?? Infinity);
  return github.traffic.filter(({ path }) => numberOf(path) > earlierRepositories);
}

export function writes(it) {
  return requests(it).filter(({ method, route }) => method !== "GET" && route.startsWith("/repos/"));
}

/** Everything that Planlock has sent to GitHub. */
export function everythingSent({ github }) {
  return JSON.stringify(github.traffic.map(({ path, requestBody }) => [path, requestBody]));
}
