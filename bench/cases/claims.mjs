import assert from "node:assert/strict";
import { median } from "../figures.mjs";
import { IN_EMPTY_POOL, outcome, post, queuedPlans } from "../made-up-worker.mjs";
import { onStage, repository, settled } from "../stage.mjs";

const [FEW, MANY] = [5, 500];
const SMALL_PULLS = 20;
/** What "the same" allows for noise. */
const AT_MOST = 1.15;

async function leasesOf(it, stacks, pulls) {
  const [repo, leases] = [await repository(it, stacks, IN_EMPTY_POOL), []];
  for (let version = 1; version <= pulls; version++)
    leases.push(...(await queuedPlans(it, repo, await repo.open(repo.stacks(version)), stacks)));
  return leases;
}

/** The two sizes take turns. So do the servers, and so neither finds a record as it left it. */
async function timeEach(sizes, request) {
  const times = sizes.map(() => []);
  for (let index = 0; index < sizes[0].length; index++) {
    for (const [size, leases] of sizes.entries()) {
      const began = performance.now();
      await request(leases[index], index);
      times[size].push(performance.now() - began);
    }
  }
  return times.map(median);
}

function row(work, [few, many], atMost) {
  return {
    work,
    baseline: `among ${FEW}: ${few.toFixed(1)} ms`,
    measured: `${many.toFixed(1)} ms, ${(many / few).toFixed(2)} x`,
    target: atMost && `at most ${atMost} x`,
    met: many / few <= atMost,
  };
}

function onDatabase(options, where, installation) {
  const play = async (it) => {
    const sizes = [await leasesOf(it, FEW, SMALL_PULLS), await leasesOf(it, MANY, 1)];
    await settled(it);
    const claims = await timeEach(sizes, async (lease, server) =>
      assert.equal((await post(it, "claim", lease, server)).kind, "granted"),
    );
    // The last result of a pull request starts a reconcile, which is no part of its cost.
    const notLast = sizes.map((leases) => leases.filter((_, index) => index % FEW !== FEW - 1));
    const results = await timeEach(notLast, (lease, server) =>
      post(it, "result", { ...lease, outcome: outcome() }, server),
    );
    return [row(`a claim among ${MANY} stacks, ${where}`, claims, AT_MOST), row(`its result, ${where}`, results)];
  };
  return onStage(options, play, { rateLimits: false, ...installation });
}

export async function claims(options) {
  return [
    ...(await onDatabase(options, "embedded", { database: "embedded" })),
    ...(await onDatabase(options, "two servers on PostgreSQL", { database: "postgres", servers: 2 })),
  ];
}
