import assert from "node:assert/strict";
import { value } from "../../test/support/repository.mjs";
import { applied, approved, checks, conclusions, planIdOf, replanned, summary } from "../../test/support/people.mjs";
import { atRest, byRoute, requestsOf, shownOn, swept } from "../../test/support/requests.mjs";
import { onStage, repository } from "../stage.mjs";

/** Counts of requests, which do not depend on the machine, so each is taken once. */

const OPEN = Number(process.env.BENCH_PULLS ?? 200);
const TOUCHED = [1, 10];
const REPOSITORIES = 500;
const SWEEPS_AN_HOUR = 12;
const HOURLY_LIMIT = 5000;
const TIMEOUT_MS = 30 * 60 * 1000;

/** Setting the stage takes more than an hour's requests, and the cases start each sweep themselves. */
const STAGE = { rateLimits: false, env: { PLANLOCK_SWEEP_SECONDS: "86400" } };

function print(label, requests) {
  console.log([`  ${label}: ${requests.length} requests`, ...byRoute(requests)].join("\n    "));
}

/** The first ones each add a stack that calls a module. The others change a stack, and every tenth of those is green. */
async function openPulls(repo) {
  const users = [];
  for (const count of TOUCHED) {
    const call = `module "m" {\n  source = "../../modules/m${count}"\n}\n`;
    const pulls = [];
    while (pulls.length < count) pulls.push(await repo.open(repo.stack(`users/u${count}-${pulls.length}`, call)));
    users.push(pulls);
  }
  const all = users.flat();
  for (const [path, text] of Object.entries(repo.stacks(1, OPEN - all.length))) {
    all.push(await repo.open({ [path]: all.length % 10 === 0 ? text.replace(/resource[^]*/, "") : text }));
    await checks(all.at(-1), "success", all.length % 10 === 1 ? "success" : "action_required", TIMEOUT_MS);
  }
  return { users, all };
}

/** The dearest to plan again: approved, on a branch that requires another check. */
async function makeReady(pulls) {
  for (const pull of pulls) {
    await pull.report({ kind: "run", name: "lint", state: "success", by: { id: 7, slug: "ci" } });
    await approved(pull);
    await summary(pull, "ready to apply", TIMEOUT_MS);
  }
}

export function merges(options) {
  const play = async (it) => {
    const modules = Object.fromEntries(TOUCHED.map((count) => [`modules/m${count}/main.tf`, value("m", 0)]));
    const repo = await repository(it, OPEN + 1, modules);
    const { users, all } = await openPulls(repo);

    async function row(merging, touched, note = "") {
      await atRest(it, TIMEOUT_MS);
      const others = all.filter((pull) => !touched.includes(pull));
      assert.ok(all.every((pull) => conclusions(pull.checks())[0] === "success"));
      const stackOf = (index) => `users/u${touched.length}-${index}`;
      const [shown, plans] = [shownOn(repo.repo, others), touched.map((pull, index) => planIdOf(pull, stackOf(index)))];
      const act = async () => {
        await merging.merge({ bypass: true });
        for (const [index, pull] of touched.entries()) await replanned(pull, stackOf(index), plans[index]);
      };
      const requests = await requestsOf(it, act, TIMEOUT_MS);
      const written = shownOn(repo.repo, others).filter((text, index) => text !== shown[index]).length;
      const [work, most] = [`a merge that touches ${touched.length} of ${OPEN} open${note}`, 20 + 15 * touched.length];
      print(work, requests);
      return {
        work,
        measured: `${requests.length} requests; ${written} others written to`,
        target: `at most ${most}; none`,
        met: requests.length <= most && written === 0,
      };
    }

    const unrelated = await repo.open(Object.fromEntries(Object.entries(repo.stacks(1)).slice(-1)));
    await applied(unrelated);
    const rows = [await row(unrelated, [])];
    for (const touched of users) {
      const merging = await repo.open({ [`modules/m${touched.length}/main.tf`]: value("m", 1) });
      await checks(merging, "success", "success");
      rows.push(await row(merging, touched));
    }

    repo.repo.protect("main", { classic: { checks: [{ name: "lint" }] } });
    const ready = users.at(-1);
    await makeReady(ready);
    for (const [text, note] of [
      [`${value("m", 1)}# The plans stay the same.\n`, ", which keep their approvals"],
      [value("m", 2), ", which lose their approvals"],
    ]) {
      const merging = await repo.open({ [`modules/m${ready.length}/main.tf`]: text });
      await checks(merging, "success", "success");
      rows.push(await row(merging, ready, note));
    }
    return rows;
  };
  return onStage(options, play, { ...STAGE, servers: 2 });
}

export function idle(options) {
  const play = async (it) => {
    for (let count = 1; count < REPOSITORIES; count++)
      await checks(await (await repository(it, 0)).open({ "notes.txt": "" }), "success", "success");
    await requestsOf(it, () => swept(it, TIMEOUT_MS), TIMEOUT_MS);
    const hour = async () => {
      for (let count = 0; count < SWEEPS_AN_HOUR; count++) {
        if (count === SWEEPS_AN_HOUR / 2)
          for (const server of it.servers) await server.end().then(() => server.start());
        await swept(it, TIMEOUT_MS);
      }
    };
    const requests = await requestsOf(it, hour, TIMEOUT_MS);
    const work = `an idle hour of ${REPOSITORIES} repositories`;
    print(work, requests);
    const most = HOURLY_LIMIT / 10;
    return [{ work, measured: `${requests.length} requests`, target: `under ${most}`, met: requests.length < most }];
  };
  return onStage(options, play, { ...STAGE, servers: 2 });
}
