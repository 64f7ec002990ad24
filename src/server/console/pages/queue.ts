import { html } from "hono/html";
import type { WorkerRecord } from "../../../protocol/queue/workers.ts";
import { repositoryPath, runPath } from "../../comments/addresses.ts";
import type { Tone } from "../../comments/overview.ts";
import { readQueue } from "../../queries/queue.ts";
import { badge, callout, duration, empty, link, name, prose, pullLink, table, time, type Html } from "../markup.ts";
import { sitePage } from "../route.ts";

const LISTED_RUNS = 200;
const PHASES = {
  running: ["busy", "Running"],
  queued: ["waiting", "Queued"],
  delayed: ["quiet", "To be tried again"],
} as const;
const STATUSES: Record<WorkerRecord["status"], [Tone, string]> = {
  serving: ["good", "Serving"],
  draining: ["waiting", "Stopping"],
  unanswered: ["bad", "Reaches no server"],
  rejected: ["bad", "Token refused"],
  outdated: ["bad", "To be upgraded"],
};

/** The page's JSON has a worker's `status` as `standing`. */
type ShownWorker = Omit<WorkerRecord, "status"> & { standing: WorkerRecord["status"] };

function workerTable(workers: readonly ShownWorker[]): Html {
  const rows = workers.map((worker) => [
    name(worker.name),
    worker.pool,
    badge(...STATUSES[worker.standing]),
    `${worker.busy} of ${worker.concurrency}`,
    worker.sandbox,
    worker.version,
    time(worker.startedAt),
  ]);
  if (rows.length === 0) return empty("No worker is running. Start one with `planlock worker`.");
  return table("Workers", ["Worker", "Pool", "Status", "Busy", "Sandbox", "Version", "Started"], rows);
}

export const queuePage = sitePage({
  path: "/queue",
  async load(request) {
    const now = Date.now();
    const [queue, readable] = await Promise.all([readQueue(request.services, now), request.readable()]);
    const byId = new Map(readable.map((each) => [each.repository.id, each]));
    const order = Object.keys(PHASES);
    const runs = queue.runs
      .flatMap(({ subject, ...run }) => {
        const seen = byId.get(subject.repositoryId);
        if (seen === undefined) return [];
        const repository = { owner: seen.repository.owner, name: seen.repository.name };
        return { ...run, repository, pull: subject.kind === "pull" ? subject.number : null, canWrite: seen.canWrite };
      })
      .toSorted((a, b) => order.indexOf(a.phase) - order.indexOf(b.phase) || a.since - b.since);
    const served = new Set(queue.workers.filter(({ status }) => status === "serving").map(({ pool }) => pool));
    const workers = queue.workers.map(({ status, ...worker }): ShownWorker => ({ ...worker, standing: status }));
    return {
      now,
      total: runs.length,
      runs: runs.slice(0, LISTED_RUNS),
      unserved: [
        ...new Set(runs.filter(({ phase, pool }) => phase === "queued" && !served.has(pool)).map(({ pool }) => pool)),
      ],
      // Anyone who can sign in may be a stranger, and a worker's name is a host's.
      workers: readable.some(({ canWrite }) => canWrite) ? workers : null,
    };
  },
  render({ now, total, runs, unserved, workers }) {
    const rows = runs.map(({ repository, ...run }) => [
      run.phase === "running" && run.canWrite
        ? link(runPath(repository, run.id), html`<span class="mono">${run.id}</span>`)
        : name(run.id),
      html`${link(repositoryPath(repository), `${repository.owner}/${repository.name}`)}
      ${pullLink(repository, run.pull)}`,
      run.attempt > 1 ? `${run.kind}, attempt ${run.attempt}` : run.kind,
      run.stackId === null ? "" : name(run.stackId),
      run.pool,
      badge(PHASES[run.phase][0], PHASES[run.phase][1]),
      run.phase === "delayed" ? "" : duration(now - run.since),
    ]);
    const unservedNote = (pool: string): Html =>
      callout(
        "bad",
        prose(`No worker serves the pool \`${pool}\`. Start one with \`planlock worker --pool ${pool}\`.`),
      );
    return {
      title: "Queue",
      refreshSeconds: 3,
      body: html`<h1>Queue</h1>
        ${unserved.map(unservedNote)}
        ${rows.length === 0 ? empty("Nothing is queued or running in your repositories.") : table("Runs", ["Run", "For", "Kind", "Stack", "Pool", "Phase", "So far"], rows)}
        ${total > rows.length ? html`<p class="muted">The first ${rows.length} of ${total.toLocaleString("en-US")} runs.</p>` : ""}
        <h2>Workers</h2>
        ${workers === null ? empty("Workers are shown to people who can write to a repository.") : workerTable(workers)}`,
    };
  },
});
