import { tokenCommand } from "../../config/environment/worker-token.ts";
import { planlockVersion } from "../../config/version.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import { code, plural, some } from "../../domain/text/text.ts";
import type { WorkerRecord } from "../../protocol/queue/workers.ts";
import { failed, passed, unchecked, warning, type Finding } from "./finding.ts";
import type { RepositoryReport } from "./repositories.ts";

const UPGRADE = "Finish the upgrade: see docs/guides/upgrade.md.";

export function workersNamed(workers: readonly WorkerRecord[]): string {
  return `${workers.length > 1 ? "workers" : "worker"} ${some(workers.map(({ name }) => name))}`;
}

export interface PoolUse extends Pick<RepositoryReport, "needs" | "isWhole"> {
  /** The pool of each run that waits. */
  waiting: readonly string[];
}

function judgePool(pool: string, workers: readonly WorkerRecord[], { needs, waiting }: PoolUse): Finding {
  const serving = workers.filter((worker) => worker.pool === pool && worker.status === "serving");
  const runs = waiting.filter((each) => each === pool).length;
  const queue = runs === 0 ? "" : ` Waiting for it: ${plural(runs, "run")}.`;
  if (serving.length > 0) {
    const slots = serving.reduce((sum, { concurrency }) => sum + concurrency, 0);
    return passed(
      `Pool ${code(pool)} has ${plural(serving.length, "worker")}, for ${plural(slots, "run")} at a time.${queue}`,
    );
  }
  const users = [...new Set(needs.filter((need) => need.pool === pool).map(({ repository }) => repository))];
  const isDefault = pool === DEFAULT_POOL;
  const why = isDefault ? " Every pull request needs it." : users.length === 0 ? "" : ` It is named by ${some(users)}.`;
  const command = code(isDefault ? "planlock worker" : `planlock worker --pool ${pool}`);
  const remedy = `Start one with ${command}, and a token from ${code(tokenCommand(pool))}.`;
  return failed(`Pool ${code(pool)} has no worker that takes runs.${why}${queue}`, remedy);
}

export function judgeWorkers(workers: readonly WorkerRecord[], use: PoolUse): Finding[] {
  const serving = workers.filter(({ status }) => status === "serving");
  const poolOf = ({ pool }: { pool: string }): string => pool;
  const pools = new Set([DEFAULT_POOL, ...use.needs.map(poolOf), ...use.waiting, ...serving.map(poolOf)]);
  const findings = [...pools].map((pool) => judgePool(pool, workers, use));
  const report = (test: (worker: WorkerRecord) => boolean, finding: (names: string) => Finding): void => {
    const found = workers.filter(test);
    if (found.length > 0) findings.push(finding(workersNamed(found)));
  };
  report(
    ({ status }) => status === "rejected",
    (names) =>
      failed(
        `The servers reject the token of ${names}.`,
        "Its log says why. Restart it with a new one from `planlock worker-token`.",
      ),
  );
  report(
    ({ status }) => status === "unanswered",
    (names) => failed(`No server has answered ${names}.`, "Start a server, or correct the worker's `PLANLOCK_URL`."),
  );
  report(
    ({ refusedResults = 0 }) => refusedResults > 0,
    (names) => failed(`Results from ${names} are refused.`, "They are kept. The worker's log says what to put right."),
  );
  report(
    ({ status }) => status === "outdated",
    (names) => warning(`An earlier release runs on ${names}, and takes no new runs.`, UPGRADE),
  );
  report(
    ({ version, status }) => version !== planlockVersion() && status !== "outdated",
    (names) => warning(`Another release than this one runs on ${names}.`, UPGRADE),
  );
  if (!use.isWhole) {
    const summary = "Not every planlock.yml could be read, so a repository may need other pools and programs.";
    findings.push(unchecked(summary, "See the repositories, above."));
  }
  return findings;
}
