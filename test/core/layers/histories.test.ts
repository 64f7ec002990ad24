import { deepStrictEqual, ok } from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LEASE_MS } from "../model/simulation.ts";
import { Estate } from "./estate.ts";

const HISTORIES = 300;

/** Each stack in its versions. The first ones are on the default branch. */
const CODE = {
  net: [0, 1, 2, 3].map((n) => ({ own: n & 1, out: { id: n >> 1, spare: n } })),
  cluster: [0, 1].map((own) => ({ own, inputs: { id: "net.id" }, out: { url: ({ id }) => `u${id}` } })),
  app: [0, 1].map((own) => ({ own, inputs: { url: "cluster.url", id: "net.id" }, mocks: true })),
  dns: [0, 1].map((own) => ({ own, after: ["cluster"] })),
};
const IDS = Object.keys(CODE);

function diffOf(number) {
  const chosen = IDS.filter((_, index) => (number >> index) & 1);
  return Object.fromEntries(chosen.map((id, index) => [id, CODE[id][(number >> (4 + 2 * index)) % CODE[id].length]]));
}

function step(e, number) {
  for (const pull of e.world.pulls) e.reconcile(pull);
  for (const pull of e.world.pulls) for (const run of e.runs(pull)) e.claim(pull, run);
  for (const [index, job] of [...e.jobs].entries()) if ((number >> index) % 4 > 0) e.work(job);
}

const EVENTS = {
  apply: (e, pull) => (e.settle(), e.approve(pull), e.comment(pull, "/apply")),
  applyOne: (e, pull, number) => (e.approve(pull), e.comment(pull, `/apply ${IDS[number % IDS.length]}`)),
  step: (e, _, number) => step(e, number),
  steps: (e, _, number) => [0, 1, 2, 3].forEach((shift) => step(e, number >> shift)),
  settle: (e) => e.settle(),
  push: (e, pull, number) => pull.state === "open" && e.world.push(pull, diffOf(number)),
  plan: (e, pull, number) => e.comment(pull, number % 3 ? "/plan" : "/cancel"),
  fail: (e, _, number) => e.jobs.length > 0 && e.work(e.jobs[number % e.jobs.length], true),
  wipe: (e) => e.jobs.some(({ started }) => started) || e.wipe(),
  merge: (e, pull) => (e.reconcile(pull), pull.assessment?.apply === "success" && e.world.merge(pull)),
};
const WEIGHTED = [...Object.keys(EVENTS), ...["apply", "steps", "merge"].flatMap((name) => [name, name, name])];

test(`through ${HISTORIES} random histories no stale output is applied, and green means that every reader has caught up`, () => {
  const tally = { applies: 0, readersBroughtIn: 0, merges: 0 };
  const number = fc.noBias(fc.nat(2 ** 16));
  const events = fc.array(fc.tuple(fc.noBias(fc.constantFrom(...WEIGHTED)), number), { minLength: 10, maxLength: 25 });
  const property = fc.property(number, number, events, (first, second, history) => {
    const e = new Estate(Object.fromEntries(IDS.map((id) => [id, CODE[id][0]])));
    for (const diff of [first, second]) e.world.open(diffOf(diff), false);
    e.promises.published = (pull, assessment) => {
      pull.assessment = assessment;
      if (assessment?.apply !== "success") return;
      const wanted = e.world.wanted(pull);
      const own = new Set(assessment.stacks.map(({ stack }) => stack.id));
      const readsOwn = (id) => Object.values(wanted[id].inputs ?? {}).some((ref) => pull.changed?.has(ref));
      for (const id of IDS.filter((each) => own.has(each) || readsOwn(each))) {
        // An unaffected stack may be ahead through another pull request, which then answers for it.
        deepStrictEqual(e.live[id].variables, e.liveInputs(wanted[id]), `${id} has what it reads`);
        if (own.has(id)) deepStrictEqual(e.live[id].own, wanted[id].own, `${id} has its code`);
        if (!(id in e.world.commits.get(pull.head))) tally.readersBroughtIn += 1;
      }
    };
    e.promises.started = (pull, task) => {
      e.started(task);
      const { before, after } = e.plans.get(task.planId);
      const changed = Object.keys(after.outputs).filter((name) => before.outputs[name] !== after.outputs[name]);
      pull.changed = new Set([...(pull.changed ?? []), ...changed.map((name) => `${task.stack.id}.${name}`)]);
      const upstream = { net: [], cluster: ["net"], app: ["net", "cluster"], dns: ["net", "cluster"] }[task.stack.id];
      const running = e.jobs.filter((job) => job.started && job.pull === pull && job.task.commandId === task.commandId);
      ok(!running.some((job) => upstream.includes(job.task.stack.id)), "a stack waits for its upstream");
      tally.applies += 1;
    };
    for (const [name, value] of history) EVENTS[name](e, e.world.pulls[(value >> 12) % 3 === 0 ? 1 : 0], value);
    e.world.now += LEASE_MS;
    e.settle();
    for (const [pull, { commands, runs, ending }] of e.dockets) {
      ok(runs.length === 0 && commands.every(({ progress }) => progress.kind === "answered"), "nothing is stuck");
      ok(pull.assessment?.plan !== "pending" && pull.assessment?.apply !== "pending", "every check finishes");
      if (ending?.kind === "merged") tally.merges += 1;
    }
  });
  fc.assert(property, {
    seed: Number(process.env.PLANLOCK_MODEL_SEED ?? 20_261_225),
    numRuns: HISTORIES,
    includeErrorInReport: true,
  });
  if (process.env.PLANLOCK_MODEL_SEED) console.log(tally);
  expect(Object.entries(tally).filter(([, count]) => count < 20)).toEqual([]);
});
