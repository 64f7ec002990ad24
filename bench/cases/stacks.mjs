import { planBare } from "../bare.mjs";
import { median, ratioRow, summarize } from "../figures.mjs";
import { onStage, repository, timePlan } from "../stage.mjs";
import { peakMegabytes } from "../usage.mjs";

const MAX_MEGABYTES = 300;
const MAX_WRITES = 10;

async function planFresh(it, count) {
  it.github.archiveRepositories();
  const repo = await repository(it, count);
  return { repo, ...(await timePlan(it, () => repo.open(repo.stacks(1)), { adds: 2 * count })) };
}

/** Baseline and Planlock take turns, so that a change in the machine's speed meets both. */
async function againstBare(it, count, runs, afterEach = async () => {}) {
  const [bare, planned] = [[], []];
  for (let run = 0; run < runs; run++) {
    const sample = await planFresh(it, count);
    planned.push(sample);
    await afterEach(sample);
    bare.push(await planBare(it, sample.repo.stacks(1), { adds: 2 * count }));
  }
  return { baselineMs: summarize("bare", bare), ms: summarize("planlock", planned), ...traffic(planned) };
}

function traffic(samples) {
  const writes = Math.max(...samples.map((sample) => sample.writes));
  console.log(`    GitHub: ${median(samples.map((sample) => sample.requests))} requests, at most ${writes} writes`);
  return { writes };
}

export function oneStack(options) {
  return onStage(options, async (it) => [
    ratioRow({ work: "1 stack", ...(await againstBare(it, 1, options.runs)), atMost: 2 }),
  ]);
}

export function fiftyStacks(options) {
  return onStage(options, async (it) => {
    const pushes = [];
    const { ms, baselineMs, writes } = await againstBare(it, 50, options.runs, async ({ repo, pull }) => {
      pushes.push(await timePlan(it, () => pull.push(repo.stacks(2, 1)).then(() => pull), { adds: 100 }));
    });
    const push = { ms: summarize("second push", pushes), baseline: "bare 50", baselineMs };
    return [
      ratioRow({ work: "50 stacks", ms, baselineMs, atMost: 1.15 }),
      ratioRow({ work: "then a push that touches 1 of the 50", ...push, atMost: 0.15 }),
      {
        work: "GitHub writes for the 50-stack plan",
        measured: String(writes),
        target: `at most ${MAX_WRITES}`,
        met: writes <= MAX_WRITES,
      },
    ];
  });
}

export function fiveHundredStacks(options) {
  return onStage(options, async (it) => {
    const [few, many] = [[], []];
    for (let run = 0; run < options.runs; run++) {
      few.push(await planFresh(it, 50));
      many.push(await planFresh(it, 500));
    }
    const [baselineMs, ms] = [summarize("50 stacks", few) * 10, summarize("500 stacks", many)];
    const { writes } = traffic(many);
    const [server, worker] = [it.servers[0], it.workers[0]].map(({ pid }) => Math.ceil(peakMegabytes(pid)));
    return [
      ratioRow({ work: "500 stacks", ms, baseline: "10 x Planlock's 50", baselineMs, atMost: 1.2 }),
      {
        work: "peak memory at 500 stacks",
        measured: `server ${server} MB, worker ${worker} MB`,
        target: `each under ${MAX_MEGABYTES} MB`,
        met: Math.max(server, worker) < MAX_MEGABYTES,
      },
      { work: "GitHub writes for the 500-stack plan", measured: String(writes) },
    ];
  });
}
