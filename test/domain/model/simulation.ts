import { frozen, isSame } from "../../../src/domain/collections/json.ts";
import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { withReceipt } from "../../../src/domain/commands/receipt.ts";
import { rebuildRepoRecord } from "../../../src/domain/holds/marks.ts";
import { assess } from "../../../src/domain/pulls/assess.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { lookups } from "../../../src/domain/pulls/lookups.ts";
import { emptyRecord } from "../../../src/domain/pulls/pull-request-record.ts";
import { withAnswers } from "../../../src/domain/restores/answered-commands.ts";
import { acceptForgottenResult } from "../../../src/domain/restores/forgotten-results.ts";
import { repairRecords } from "../../../src/domain/restores/repair.ts";
import { claim, report, start } from "../../../src/domain/runs/claims.ts";
import { Promises } from "./promises.ts";
import { makePlan, outcomeOf } from "./runs.ts";
import { outputsOf } from "./world.ts";

export const LEASE_MS = 30_000;

/** A server saves requests by reading only what `lookups` asks for. */
export function onlyAsked(facts, asked) {
  const reviews = asked.reviews && facts.state === "open" ? facts.reviews : [];
  const approvals = reviews.filter(({ verdict, commit }) => verdict === "approved" && commit === facts.head);
  const rulesMatter = facts.state === "open" && approvals.length >= (asked.rulesAfter ?? Infinity);
  const unread = { branchRules: null, reviewRequired: false, ...(!asked.planAsked && { lastPush: null }) };
  return { ...facts, reviews, ...(!rulesMatter && unread) };
}

function copyOfDatabase({ pullRecords, inboxes, repoRecord, forgotten, stamps }, verdicts) {
  const maps = { pullRecords: new Map(pullRecords), inboxes: new Map(inboxes), verdicts: new Map(verdicts) };
  return { ...maps, repoRecord, forgotten: new Set(forgotten), stamps: new Set(stamps) };
}

/** The database, the servers and the workers around the real core. Each method is one step that can be the last. */
export class Simulation {
  pullRecords = new Map();
  inboxes = new Map();
  repoRecord = undefined;
  /** Runs that a worker has claimed. */
  jobs = [];
  /** By id: what each plan really does. */
  plans = new Map();
  /** By pull request: what its last pass depended on, if that left nothing to do. Skipping those halves the time. */
  rested = new Map();

  /** The ids of the commands that records have dropped, which the store does not let through again. */
  forgotten = new Set();
  /** Of the markers that the database has made. */
  stamps = new Set();
  /** The database as it was after each transaction, in a world with `restores`. */
  backups = [];

  constructor(world, tally) {
    this.world = world;
    this.promises = new Promises(this.world, this.plans, tally);
  }

  records(pull) {
    this.repoRecord ??= rebuildRepoRecord(
      this.world.pulls.map(({ number, marker }) => ({ pull: number, marks: marker?.marks ?? [] })),
      this.world.now,
    );
    const subject = { kind: "pull", repositoryId: 1, number: pull.number };
    return {
      subject,
      record: this.pullRecords.get(pull) ?? emptyRecord(),
      repoRecord: this.repoRecord,
      seed: String(++this.world.serial),
    };
  }

  save(pull, decision) {
    const kept = new Set(decision.record.commands.map(({ id }) => id));
    for (const { id } of this.pullRecords.get(pull)?.commands ?? []) if (!kept.has(id)) this.forgotten.add(id);
    // As the store does, which shows any step that changes what it was given.
    this.pullRecords.set(pull, frozen(decision.record));
    this.repoRecord = frozen(decision.repoRecord);
    this.stamps.add(decision.record.marker?.stamp);
    this.promises.saved(pull, decision);
    this.backUp();
    return decision;
  }

  backUp() {
    if (this.world.restores) this.backups.push(copyOfDatabase(this, this.promises.verdicts));
  }

  /** As a server does before its first decision, on a database that may or may not have gone back. */
  restore(backup) {
    const { verdicts, ...database } = copyOfDatabase(backup, backup.verdicts);
    Object.assign(this, database);
    this.promises.restored(verdicts);
    const behind = this.world.pulls
      .filter(({ marker }) => marker !== undefined && !this.stamps.has(marker.stamp))
      .map((pull) => ({
        ...this.records(pull),
        evidence: { kind: "newer", marker: pull.marker },
        answered: pull.answered,
      }));
    for (const { subject, record, repoRecord } of repairRecords(this.repoRecord, behind, this.world.now)) {
      this.pullRecords.set(this.world.pulls[subject.number - 1], frozen(record));
      this.repoRecord = frozen(repoRecord);
      this.stamps.add(record.marker.stamp);
    }
    this.backUp();
    return behind.length;
  }

  wipe() {
    this.pullRecords.clear();
    this.inboxes.clear();
    this.forgotten.clear();
    this.repoRecord = undefined;
    this.backups = [];
    this.stamps = new Set(this.world.pulls.map(({ marker }) => marker?.stamp));
    this.promises.wiped();
  }

  deliver(pull, command) {
    if (this.forgotten.has(command.id)) return;
    this.inboxes.set(pull, [...(this.inboxes.get(pull) ?? []).filter(({ id }) => id !== command.id), command]);
  }

  /** What a pass or a start goes by. Undefined while GitHub's reads are known to be behind. */
  read(pull) {
    const facts = this.world.factsOf(pull);
    return this.world.guarded ? onlyAsked(facts, this.asked(pull)) : facts;
  }

  asked(pull) {
    return lookups(withCommands(this.records(pull).record, this.inboxes.get(pull) ?? []));
  }

  /** What a claim goes by. */
  whereabouts(pull) {
    return this.world.factsOf(pull);
  }

  /** `dies` is where the server is killed: before it has written the comment, or before it has stored that it did. */
  reconcile(pull, dies?) {
    const { now, githubTime } = this.world;
    const facts = this.read(pull);
    if (facts === undefined) return;
    this.promises.passing(pull, facts);
    const heartbeats = {
      leaseMs: LEASE_MS,
      alive: new Set(this.jobs.filter(({ silent }) => !silent).map(({ runId }) => runId)),
    };
    const advance = (record) => decide({ ...this.records(pull), record, facts, heartbeats }, now);
    const before = this.records(pull);
    const told = withAnswers(withCommands(before.record, this.inboxes.get(pull) ?? []), pull.answered);
    const { record, repoRecord } = this.save(pull, advance(told));
    this.inboxes.delete(pull);
    if (dies === "before-comment") return;

    const assessment = facts.state === "open" ? assess({ record, repoRecord, facts, now }) : undefined;
    const planIds = (assessment?.stacks ?? []).flatMap(({ status }) => status.plan?.id ?? []);
    pull.marker = record.marker;
    this.promises.published(pull, assessment, facts);
    if (dies === "before-receipt") return;

    const having = (kind) => record.commands.filter(({ progress }) => progress.kind === kind).map(({ id }) => id);
    const summary = {
      commentId: 1,
      at: githubTime,
      revision: record.revision.serial,
      planIds,
      marked: having("applying"),
    };
    for (const id of having("answering")) pull.answered.add(id);
    const reacted = record.commands.map(({ id }) => id);
    const received = withReceipt(record, { summary, reacted, answered: having("answering"), endingReported: true });
    const settled = isSame(received, record) ? { record, repoRecord } : this.save(pull, advance(received));
    const changed = !isSame([settled.record, settled.repoRecord], [before.record, before.repoRecord]);
    if (changed) this.promises.decidedAgain(settled, () => advance(settled.record));
    if (settled.record === record) this.rested.set(pull, this.inputsOf(pull));
  }

  /** All that a pass depends on. */
  inputsOf(pull) {
    const alive = this.jobs.map(({ runId, silent }) => [runId, silent]);
    const outside = [this.world.now, this.world.factsOf(pull), this.world.roles, alive];
    return [JSON.stringify(outside), this.pullRecords.get(pull), this.repoRecord, this.inboxes.get(pull)];
  }

  runs(pull) {
    return this.pullRecords.get(pull)?.runs ?? [];
  }

  /** A ticket can reach any number of workers, at any time. */
  claim(pull, run) {
    const claimant = { runId: run.id, lease: `lease-${++this.world.serial}` };
    const facts = this.whereabouts(pull, run);
    const { task } = this.save(pull, claim(this.records(pull), claimant, facts, this.world.now));
    if (task === undefined) return;
    const job = { ...claimant, pull, task, baseRef: facts.baseRef, started: false, silent: false };
    this.jobs.push(job);
    if (task.kind === "plan" || task.kind === "read") this.promises.planning(pull, task, facts);
    this.begin(job);
  }

  /** States are read when a run begins, however much later its result comes. */
  begin(job) {
    const { runId, pull, task } = job;
    if (task.kind === "read") job.seen = outputsOf(this.world.states[task.stack.id]);
    if (task.kind === "plan") this.plans.set(runId, makePlan(this.world, job, this.pullRecords.get(pull).values));
  }

  outcomeOf(job, fails) {
    return outcomeOf(this.world, this.plans, job, fails);
  }

  /** Takes a job one step on: an apply asks to start, and anything else ends. Results are sent twice. */
  work(job, fails = false) {
    const { pull, task } = job;
    const { now } = this.world;
    if (task.kind === "apply" && !job.started) {
      const inbox = this.inboxes.get(pull) ?? [];
      const facts = this.read(pull);
      job.askedAt = facts === undefined ? now : undefined;
      if (facts === undefined) return this.promises.count("start held back");
      job.started = this.save(pull, start({ ...this.records(pull), facts, inbox }, job, now)).started;
      if (job.started) {
        this.promises.started(pull, task, facts);
        pull.marker = this.pullRecords.get(pull).marker;
        return;
      }
    } else {
      const outcome = this.outcomeOf(job, fails);
      for (const _ of [1, 2]) {
        const { run } = this.save(pull, report(this.records(pull), job, outcome, now));
        if (run !== undefined) this.promises.reported(job, outcome);
        else if (task.kind === "apply") this.reportForgotten(job, outcome);
      }
    }
    this.jobs = this.jobs.filter((other) => other !== job);
  }

  reportForgotten(job, outcome) {
    const decision = acceptForgottenResult(this.records(job.pull), job.runId, outcome, this.world.now);
    if (this.save(job.pull, decision).accepted) this.promises.count("forgotten result");
  }

  /** A killed apply may have done part of its work. */
  kill(job) {
    if (job.started) this.outcomeOf(job, true);
    this.jobs = this.jobs.filter((other) => other !== job);
  }

  /** Lets everything run, but for the workers that have gone silent and the jobs that `allowed` holds back. */
  settle(allowed = (_job) => true) {
    for (let round = 0; round < 30; round++) {
      const before = this.repoRecord;
      for (const pull of this.world.pulls) {
        if (!isSame(this.rested.get(pull), this.inputsOf(pull))) this.reconcile(pull);
        for (const run of this.runs(pull)) if (run.phase === "queued") this.claim(pull, run);
      }
      const working = this.jobs.filter((job) => !job.silent && job.askedAt !== this.world.now && allowed(job));
      for (const job of working) this.work(job);
      const queued = this.world.pulls.some((pull) => this.runs(pull).some(({ phase }) => phase === "queued"));
      if (working.length === 0 && !queued && isSame(before, this.repoRecord)) return;
    }
    throw new Error("It never comes to rest.");
  }
}
