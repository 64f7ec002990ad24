import { withCommands } from "../../../src/domain/commands/handle-commands.ts";
import { withReceipt } from "../../../src/domain/commands/receipt.ts";
import { parseCommand } from "../../../src/domain/commands/syntax.ts";
import { plansOf } from "../../../src/domain/plans/entry.ts";
import { decide } from "../../../src/domain/pulls/decide.ts";
import { claim, report, start } from "../../../src/domain/runs/claims.ts";
import { HEAD, sampleContext, samplePlan, sampleStack } from "../../support/samples.ts";

export const NO_CHANGES = { listed: [], omitted: 0 };

export function stacksNamed(names) {
  return names.map((name, index) => sampleStack(name, index));
}

export function commandOf(commentId, body, at = commentId * 1000) {
  return { v: 1, id: String(commentId), commentId, author: "author", at, request: parseCommand(body) };
}

/** A pull request that the real transitions take through a store, with no GitHub and no worker. */
export class StoredPull {
  constructor(store, repositoryId, number = 1, facts = {}) {
    this.store = store;
    this.subject = { kind: "pull", repositoryId, number };
    this.facts = sampleContext([], [], { number, ...facts }).facts;
  }

  record() {
    return this.store.records.record(this.subject);
  }

  /** The transition of a reconcile, which first makes `change` to the record. */
  deciding(change = (record) => record) {
    return (records) => {
      const heartbeats = { alive: new Set(records.record.runs.map(({ id }) => id)), leaseMs: 1000 };
      return decide({ ...records, record: change(records.record), facts: this.facts, heartbeats }, 0);
    };
  }

  async decide(change?) {
    return (await this.store.records.transact(this.subject, this.deciding(change))).after.record;
  }

  claim(run, store = this.store, lease = "lease") {
    const claimant = { runId: run.id, lease };
    return store.records.transactRun(this.subject, run, (records) => claim(records, claimant, this.facts, 0));
  }

  starting(run, lease = "lease") {
    return (records) => start({ ...records, facts: this.facts, inbox: [] }, { runId: run.id, lease }, 0);
  }

  report(run, outcome, store = this.store) {
    const claimant = { runId: run.id, lease: "lease" };
    return store.records.transact(this.subject, (records) => report(records, claimant, outcome, 0));
  }

  reportPlan(run, store = this.store) {
    const { summary } = samplePlan(run.task.stack, { add: 1 });
    return this.report(run, { kind: "planned", summary, changes: NO_CHANGES, values: {} }, store);
  }

  /** Gives the runs that plan `stacks`. */
  async open(stacks) {
    const [run] = (await this.decide()).runs;
    await this.claim(run);
    const discovery = sampleContext(stacks, []).record.discovery.result.found;
    await this.report(run, { kind: "discovered", discovery });
    return (await this.decide()).runs;
  }

  /** Up to where `/apply` would be accepted. */
  async approve(stacks) {
    for (const run of await this.open(stacks)) await this.claim(run).then(() => this.reportPlan(run));
    await this.#publish();
    this.facts.reviews = [{ id: 1, login: "reviewer", verdict: "approved", commit: HEAD, submittedAt: 2000 }];
  }

  applyCommand() {
    return (record) => withCommands(record, [commandOf(3, "/apply")]);
  }

  /** Gives the applies that `/apply` has queued. */
  async apply() {
    await this.decide(this.applyCommand());
    return (await this.#publish()).runs;
  }

  #publish() {
    return this.decide((record) => {
      const [planIds, marked] = [plansOf(record), record.commands].map((all) => all.map(({ id }) => id));
      return withReceipt(record, { summary: { commentId: 1, at: 1000, revision: 1, planIds, marked } });
    });
  }
}
