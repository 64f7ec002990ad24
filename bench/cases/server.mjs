import assert from "node:assert/strict";
import { median, summarize } from "../figures.mjs";
import { IN_EMPTY_POOL, outcome, post, queuedPlans } from "../made-up-worker.mjs";
import { onStage, repository, timePlan } from "../stage.mjs";
import { peakMegabytes } from "../usage.mjs";

const AT_A_TIME = 2;

async function answerPlans(it, waiting) {
  await Promise.all(
    Array.from({ length: AT_A_TIME }, async () => {
      for (let lease = waiting.shift(); lease !== undefined; lease = waiting.shift()) {
        assert.equal((await post(it, "claim", lease)).kind, "granted");
        await post(it, "result", { ...lease, outcome: outcome() });
      }
    }),
  );
}

async function planOnce(it, count) {
  it.github.archiveRepositories();
  const repo = await repository(it, count, IN_EMPTY_POOL);
  const act = async () => {
    const pull = await repo.open(repo.stacks(1));
    await answerPlans(it, await queuedPlans(it, repo, pull, count));
    return pull;
  };
  return timePlan(it, act, { adds: 2 * count });
}

export function serverAlone(options) {
  return onStage(options, async (it) => {
    const rows = [];
    for (const count of [50, 500]) {
      const samples = [];
      for (let run = 0; run < options.runs; run++) samples.push(await planOnce(it, count));
      summarize(`${count} stacks`, samples);
      const each = (of) => (median(samples.map(of)) / count).toFixed(1);
      const cpu = `server ${each(({ cpu }) => cpu.server)} ms, Redis ${each(({ cpu }) => cpu.redis)} ms`;
      const peak = `${Math.ceil(peakMegabytes(it.servers[0].pid))} MB at the peak`;
      rows.push({
        work: `the server alone, for each of ${count} stacks`,
        measured: `CPU: ${cpu}; ${each(({ requests }) => requests)} requests to GitHub; ${peak}`,
      });
    }
    return rows;
  });
}
