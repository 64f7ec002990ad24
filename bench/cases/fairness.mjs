import assert from "node:assert/strict";
import { until } from "../../test/support/installation.mjs";
import { answer, approved } from "../../test/support/people.mjs";
import { median, ratioRow, summarize } from "../figures.mjs";
import { onStage, repository, rested } from "../stage.mjs";

const MANY = 500;
const SLOTS = 2;
const PLANS_BEFORE = 10;
const TIMEOUT_MS = 300_000;

/** From the worker's log. */
function claimsOf({ workers: [worker] }, job, { number }, { id }) {
  const lines = worker.output.split("\n").slice(0, -1);
  return lines
    .filter((line) => line.includes("Run claimed."))
    .map((line) => JSON.parse(line))
    .filter((entry) => entry.job === job && entry.subject === `${id}:pull:${number}`)
    .map(({ time }) => new Date(time).getTime());
}

/** When the first webhook that `act` causes was sent, and what `act` gave. */
async function sent({ github }, act) {
  let at;
  github.delivery = () => ((at ??= Date.now()), "deliver");
  const result = await act();
  return [at, result];
}

/** One pull request keeps both slots busy throughout, and is never finished. */
export function fairness(options) {
  return onStage(options, async (it) => {
    const repo = await repository(it, MANY + options.runs);
    const claims = (job, pull) => claimsOf(it, job, pull, repo.repo);
    const started = (job, pull) => until(`a ${job} starts`, () => claims(job, pull)[0], TIMEOUT_MS);
    const large = await repo.open(repo.stacks(1, MANY));
    const [plans, applies, planTimes] = [[], [], []];
    for (const file of Object.entries(repo.stacks(1)).slice(MANY)) {
      await rested(it);
      const from = claims("plan", large).length;
      await until("plans go on", () => claims("plan", large).length > from + PLANS_BEFORE, TIMEOUT_MS);
      const times = claims("plan", large).slice(from);
      planTimes.push(...times.slice(SLOTS).map((time, index) => time - times[index]));

      const [openedAt, small] = await sent(it, () => repo.open(Object.fromEntries([file])));
      plans.push({ from: openedAt, to: await started("plan", small) });
      await approved(small);
      const [askedAt, comment] = await sent(it, () => small.comment("author", "/apply"));
      applies.push({ from: askedAt, to: await started("apply", small) });
      assert.match(await answer(small, comment), /Applied 1 stack/);
    }
    const times = claims("plan", large);
    assert.ok(times.length < MANY, "The large pull request ran out of plans.");

    const row = (work, waits) => {
      const ms = summarize(
        work,
        waits.map(({ from, to }) => ({ ms: to - from })),
      );
      const ahead = median(waits.map(({ from, to }) => times.filter((time) => from < time && time < to).length));
      const timed = ratioRow({ work, ms, baseline: "one plan", baselineMs: median(planTimes), atMost: 2 });
      return { ...timed, measured: `${timed.measured}; ${ahead} other plans start first` };
    };
    return [
      row("a 1-stack pull request behind a 500-stack one, until its plan starts", plans),
      row("its `/apply`, until the apply starts", applies),
    ];
  });
}
