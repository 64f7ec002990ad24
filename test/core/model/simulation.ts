import { isDeepStrictEqual } from "node:util";
import { assess } from "../../../src/core/assess.ts";
import { claim, report, start } from "../../../src/core/claims.ts";
import { decide } from "../../../src/core/decide.ts";
import { frozen } from "../../../src/core/json.ts";
import { emptyDocket } from "../../../src/core/docket.ts";
import { marksOf, rebuildLedger } from "../../../src/core/marks.ts";
import { withReceipt } from "../../../src/core/receipt.ts";
import { withCommands } from "../../../src/core/steps/commands.ts";
import { Promises } from "./promises.ts";
import { hash, World } from "./world.ts";

export const LEASE_MS = 30_000;

function bits(set) {
  return set.toString(2).replaceAll("0", "").length;
}

/** Redis, the servers and the workers around the real core. Each method is one step that can be the last. */
export class Simulation {
  world = new World();
  dockets = new Map();
  inboxes = new Map();
  ledger = undefined;
  /** Runs that a worker has claimed. */
  jobs = [];
  /** By id: what each plan really does. */
  plans = new Map();

  constructor(tally) {
    this.promises = new Promises(this.world, this.plans, tally);
  }

  records(pull) {
    this.ledger ??= rebuildLedger(
      this.world.pulls.map(({ number, marks }) => ({ pull: number, marks })),
      this.world.now,
    );
    const subject = { kind: "pull", repositoryId: 1, number: pull.number };
    return {
      subject,
      docket: this.dockets.get(pull) ?? emptyDocket(),
      ledger: this.ledger,
      seed: String(++this.world.serial),
    };
  }

  save(pull, decision) {
    // As the store does, which shows any step that changes what it was given.
    this.dockets.set(pull, frozen(decision.docket));
    this.ledger = frozen(decision.ledger);
    this.promises.saved(pull, decision);
    return decision;
  }

  wipe() {
    this.dockets.clear();
    this.inboxes.clear();
    this.ledger = undefined;
    this.promises.wiped();
  }

  deliver(pull, command) {
    this.inboxes.set(pull, [...(this.inboxes.get(pull) ?? []).filter(({ id }) => id !== command.id), command]);
  }

  /** `dies` is where the server is killed: before it has written the comment, or before it has stored that it did. */
  reconcile(pull, dies?) {
    const { now, githubTime } = this.world;
    const facts = this.world.factsOf(pull);
    const heartbeats = {
      leaseMs: LEASE_MS,
      alive: new Set(this.jobs.filter(({ silent }) => !silent).map(({ runId }) => runId)),
    };
    const advance = (docket) => decide({ ...this.records(pull), docket, facts, heartbeats }, now);
    const { docket, ledger } = this.save(
      pull,
      advance(withCommands(this.records(pull).docket, this.inboxes.get(pull) ?? [])),
    );
    this.inboxes.delete(pull);
    if (dies === "before-comment") return;

    const assessment = facts.state === "open" ? assess({ docket, ledger, facts, now }) : undefined;
    const planIds = (assessment?.stacks ?? []).flatMap(({ status }) => status.plan?.id ?? []);
    pull.marks = marksOf(docket, ledger, pull.number);
    this.promises.published(pull, assessment, planIds);
    if (dies === "before-receipt") return;

    const having = (kind) => docket.commands.filter(({ progress }) => progress.kind === kind).map(({ id }) => id);
    const summary = {
      commentId: 1,
      at: githubTime,
      revision: docket.revision.serial,
      planIds,
      marked: having("applying"),
    };
    const settled = this.save(
      pull,
      advance(withReceipt(docket, { summary, answered: having("answering"), endingReported: true })),
    );
    this.promises.decidedAgain(settled, () => advance(settled.docket));
  }

  runs(pull) {
    return this.dockets.get(pull)?.runs ?? [];
  }

  /** A ticket can reach any number of workers, at any time. */
  claim(pull, run) {
    const claimant = { runId: run.id, lease: `lease-${++this.world.serial}` };
    const { task } = this.save(pull, claim(this.records(pull), claimant, this.world.factsOf(pull), this.world.now));
    if (task === undefined) return;
    const job = { ...claimant, pull, task, started: false, silent: false };
    this.jobs.push(job);
    if (task.kind === "plan") this.plan(job);
  }

  /** The state is read when the plan begins, however much later its result comes. */
  plan({ runId, pull, task: { stack, preview } }) {
    const { resources, writes, starts } = this.world.states[stack.id];
    const wanted = this.world.treeOf(stack.code)[stack.id];
    const [add, destroy] = [bits(wanted & ~resources), bits(resources & ~wanted)];
    // The highest bit stands for a resource that this version cannot count.
    const unknown = (wanted & ~resources & 8) !== 0;
    const made = {
      pull,
      stack: stack.id,
      head: stack.code.head,
      baseRef: pull.baseRef,
      wanted,
      writes,
      starts,
      add,
      destroy,
      unknown,
      preview,
    };
    this.plans.set(runId, { ...made, id: runId, fingerprint: `${resources}>${wanted}` });
    this.promises.planning(pull);
  }

  outcomeOf(job, fails) {
    const { task, runId } = job;
    const problems = [{ summary: "It broke.", remedy: "" }];
    if (task.kind === "apply") {
      const plan = this.plans.get(task.planId);
      const state = this.world.states[plan.stack];
      Object.assign(state, {
        resources: fails ? state.resources | (plan.wanted & 2) : plan.wanted,
        writes: state.writes + 1,
      });
      return fails ? { kind: "apply-failed", problems, erroredState: false } : { kind: "applied", outputs: {} };
    }
    if (fails) return { kind: "failed", problems };
    if (task.kind === "discover")
      return {
        kind: "discovered",
        discovery: this.world.discover(task.request),
        untouched: this.world.untouched(task.request),
      };
    const plan = this.plans.get(runId);
    plan.finishedAt = this.world.now;
    const counts = {
      add: plan.add,
      change: 0,
      destroy: plan.destroy,
      forget: 0,
      imports: 0,
      moves: 0,
      outputs: 0,
      invocations: 0,
    };
    const hasChanges = plan.add + plan.destroy > 0;
    const bundleDigest = hasChanges && !plan.preview ? hash(runId) : null;
    const summary = {
      hasChanges,
      counts,
      unknownActions: plan.unknown ? ["odd"] : [],
      fingerprint: plan.fingerprint,
      outputs: { present: [], changed: [], sensitive: [], known: {} },
      mocked: [],
      policy: null,
      binaryVersion: "tofu",
      bundleDigest,
    };
    return { kind: "planned", summary, changes: { listed: [], omitted: 0 }, values: {} };
  }

  /** Takes a job one step on: an apply asks to start, and anything else ends. Results are sent twice. */
  work(job, fails = false) {
    const { pull, task } = job;
    const { now } = this.world;
    if (task.kind === "apply" && !job.started) {
      const inbox = this.inboxes.get(pull) ?? [];
      job.started = this.save(
        pull,
        start({ ...this.records(pull), facts: this.world.factsOf(pull), inbox }, job, now),
      ).started;
      if (job.started) return this.promises.started(pull, task);
    } else {
      const outcome = this.outcomeOf(job, fails);
      for (const _ of [1, 2]) this.save(pull, report(this.records(pull), job, outcome, now));
    }
    this.jobs = this.jobs.filter((other) => other !== job);
  }

  /** A killed apply may have done part of its work. */
  kill(job) {
    if (job.started) this.outcomeOf(job, true);
    this.jobs = this.jobs.filter((other) => other !== job);
  }

  /** Lets everything run, but for the workers that have gone silent and the jobs that `allowed` holds back. */
  settle(allowed = (_job) => true) {
    for (let round = 0; round < 30; round++) {
      const before = this.ledger;
      for (const pull of this.world.pulls) {
        this.reconcile(pull);
        for (const run of this.runs(pull)) if (run.phase === "queued") this.claim(pull, run);
      }
      const working = this.jobs.filter((job) => !job.silent && allowed(job));
      for (const job of working) this.work(job);
      const queued = this.world.pulls.some((pull) => this.runs(pull).some(({ phase }) => phase === "queued"));
      if (working.length === 0 && !queued && isDeepStrictEqual(before, this.ledger)) return;
    }
    throw new Error("It never comes to rest.");
  }
}
