import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { decideBase } from "../../../src/domain/merges/base-moves.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { claim, report } from "../../../src/domain/runs/claims.ts";
import { baseSubject, parseSubject, subjectKey } from "../../../src/domain/subjects/subject.ts";
import { LAYOUTS } from "../../../src/server/store/record-layouts.ts";
import { readPush } from "../../../src/server/webhooks/pushed-files.ts";

const SEED = Number(process.env.PLANLOCK_MODEL_SEED ?? 1);
const FILES = ["a", "b", "c", "d"];
const subject = baseSubject(1, "main", true);
const problem = { summary: "It failed.", remedy: "" };

const sha = (index) => index.toString(16).padStart(40, "0");
const footprint = (more) => ({ changed: [], reads: [], owns: [], nested: [], alters: [], assumes: [], ...more });
const discovery = (more) => ({ stacks: [], upstreams: [], known: [], freezes: [], notes: [], ...more });

/** Pull request N reads file N. A merge flips one file, so a second flip reverts the first. */
class World {
  commits = [FILES.map(() => false)];
  record = LAYOUTS.base.empty;
  foundAt = FILES.map(() => 0);
  due = new Set<number>();
  unsure: number[] = [];
  #steps = 0;

  constructor(readonly released = -1) {}

  get tip() {
    return this.commits.length - 1;
  }

  get #records() {
    return { subject, record: this.record, repoRecord: emptyRepoRecord(0), seed: String(this.#steps++) };
  }

  merge(file) {
    this.commits.push(this.commits[this.tip].map((flag, index) => flag !== (index === file)));
  }

  rediscover(number) {
    this.foundAt[number] = this.tip;
    this.due.delete(number);
  }

  pass(isReadable = true) {
    const dependents = FILES.map((file, number) => {
      const code = { rules: sha(this.foundAt[number]), base: sha(this.foundAt[number]), head: sha(1000 + number) };
      const found = discovery(number === this.released ? {} : { footprint: footprint({ reads: [file] }) });
      const stored = { request: { code }, revision: 1, result: { kind: "found", found } };
      return { number, record: { ...emptyRecord(), revision: { serial: 1 }, discovery: stored } };
    });
    const facts = isReadable ? { tip: sha(this.tip), defaultTip: sha(this.tip), limits: DEFAULT_LIMITS } : undefined;
    const heartbeats = new Map();
    const decision = decideBase({ ...this.#records, facts, dependents, heartbeats, began: 0 } as any, 0);
    [this.record, this.unsure] = [decision.record, decision.unsure];
    for (const number of decision.wake) this.due.add(number);
  }

  work(how = "discovered") {
    const [run] = this.record.runs;
    if (run?.task.kind !== "discover") return;
    const { base, head } = run.task.request.code;
    const [from, to] = [base, head].map((commit) => this.commits[Number.parseInt(commit, 16)]);
    const changed = FILES.filter((_, index) => from[index] !== to[index]);
    const outcome: any = {
      kind: how,
      discovery: discovery({ footprint: footprint({ changed }) }),
      problem,
      problems: [problem],
    };
    const claimant = { runId: run.id, lease: "lease" };
    this.record = claim(this.#records, claimant, undefined, 0).record;
    this.record = report(this.#records, claimant, outcome, 0).record;
  }

  /** Those whose file is not as their discovery saw it, and that are neither woken nor on the clock. */
  get missed() {
    return [...FILES.keys()]
      .filter((number) => this.commits[this.foundAt[number]][number] !== this.commits[this.tip][number])
      .filter((number) => !this.due.has(number) && !this.unsure.includes(number));
  }
}

const index = fc.nat(FILES.length - 1);
const step = fc.oneof(
  { weight: 3, arbitrary: fc.tuple(fc.constant("merge"), index) },
  { weight: 4, arbitrary: fc.tuple(fc.constant("pass"), fc.constantFrom(true, true, true, false)) },
  {
    weight: 3,
    arbitrary: fc.tuple(fc.constant("work"), fc.constantFrom("discovered", "discovered", "retry", "failed")),
  },
  { weight: 2, arbitrary: fc.tuple(fc.constant("rediscover"), index) },
  { weight: 1, arbitrary: fc.tuple(fc.constantFrom("lose the wake-ups", "lose the record"), index) },
);

test(`no history of merges, reverts, failures and losses leaves a touched pull request asleep (seed ${SEED})`, () => {
  const history = fc.array(step, { minLength: 10, maxLength: 40, size: "max" });
  const holds = fc.property(history, fc.integer({ min: -4, max: 3 }), (steps, released) => {
    const world = new World(released);
    for (const [name, argument] of steps) {
      if (name === "lose the record") world.record = LAYOUTS.base.empty;
      else if (name === "lose the wake-ups") world.due.clear();
      else world[name](argument);
      if (name === "pass") expect(world.missed).toEqual([]);
    }
    for (let round = 0; round < 3; round++) {
      for (const number of world.due) world.rediscover(number);
      world.work();
      world.pass();
    }
    expect([world.missed, world.unsure, world.record.runs]).toEqual([[], [], []]);
  });
  fc.assert(holds, { seed: SEED, numRuns: 500 });
});

test("merge after merge wakes only the pull request that each touches, and one that the release stored", () => {
  const world = new World(3);
  for (const file of [0, 1, 0]) {
    world.merge(file);
    world.pass();
    world.work();
    world.pass();
    expect([...world.due].toSorted((a, b) => a - b)).toEqual([file, 3]);
    for (const number of world.due) world.rediscover(number);
  }
  const { record } = world;
  world.pass();
  expect([world.record, world.due.size]).toEqual([record, 0]);
});

test("a move whose discovery fails wakes everyone", () => {
  const world = new World();
  world.merge(0);
  world.pass();
  world.work("failed");
  world.pass();
  expect([world.due.size, world.record.runs]).toEqual([FILES.length, []]);
});

test.each([subject, baseSubject(2, "release/default", false)])("a base's key leads back to it: $ref", (base) => {
  expect(parseSubject(subjectKey(base))).toEqual(base);
});

const commit = (id, distinct, ...added) => ({ id: sha(id), distinct, added, modified: [], removed: [] });

test.each([
  ["a merge commit's files", { commits: [commit(2, false, "old"), commit(1, true, "new")] }, ["new"]],
  ["each rebased commit's", { commits: [commit(2, true, "x"), commit(1, true, "y")] }, ["x", "y"]],
  ["the last commit's after a fast-forward", { commits: [commit(1, false, "x")] }, ["x"]],
  ["nothing sure after a force push", { forced: true, commits: [commit(1, true, "x")] }, null],
  ["nothing sure without lists", { commits: [{ id: sha(1), distinct: true }] }, null],
  ["nothing sure without commits", { commits: [] }, null],
  [
    "nothing sure at GitHub's limit",
    { commits: [commit(1, true, ...Array.from({ length: 3000 }, (_, n) => `${n}`))] },
    null,
  ],
])("a push's webhook gives %s", (_, payload, paths) => {
  expect(readPush({ after: sha(1), forced: false, ...payload }).paths).toEqual(paths);
});
