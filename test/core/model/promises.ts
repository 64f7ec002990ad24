import { ok } from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { LISTED, STACKS, STATE, TTL_MS } from "./world.ts";

const WRITERS = ["write", "maintain"];

/** The promises, stated again from what really happened, without a line of the core. */
export class Promises {
  /** By stack: the pull request whose apply the base branch does not have. */
  ahead = {};
  startedPlans = new Set();
  verdicts = new Map();
  haunted = new Set();
  /** By pull request and stack: where an apply ended badly, until a push or a `/plan`. */
  halted = new Map();

  constructor(world, plans, tally) {
    Object.assign(this, { world, plans });
    this.count = (what) => tally.set(what, (tally.get(what) ?? 0) + 1);
  }

  planning(pull) {
    ok(!pull.fork, "a fork's code is never run");
    ok(pull.state === "open", "nothing is planned for a pull request that is not open");
  }

  wiped() {
    this.verdicts.clear();
    this.halted.clear();
    for (const ahead of Object.values(this.ahead)) ahead.running = false;
    this.count("wipe");
  }

  saved(pull, { audit }) {
    for (const { kind, commandId, stackId, actor } of audit) {
      this.count(kind);
      const comment = pull.comments.find(({ id }) => id === commandId);
      if (kind.startsWith("command-")) {
        ok(!this.verdicts.has(commandId), "a command gets one verdict");
        this.verdicts.set(commandId, kind);
      }
      if (kind === "command-accepted" && comment.request.kind !== "apply") {
        ok(WRITERS.includes(this.world.roles[actor]), "a command takes write access");
        if (comment.request.kind === "plan") for (const stack of STACKS) this.halted.delete(`${pull.number} ${stack}`);
      }
      if (kind === "unlocked") this.unlocked(stackId, comment);
      if (kind === "apply-failed" || kind === "apply-unknown")
        this.halted.set(`${pull.number} ${stackId}`, audit[0].head);
      if (/^appl(ied|y-failed|y-unknown)$/.test(kind) && this.ahead[stackId]) this.ahead[stackId].running = false;
      if (kind === "applied") this.halted.delete(`${pull.number} ${stackId}`);
      if (kind === "hold-released") this.released(stackId);
    }
  }

  unlocked(stack, comment) {
    ok(this.world.roles[comment.author] === "maintain", "an unlock takes a maintainer");
    ok(comment.at >= (this.ahead[stack]?.commandAt ?? 0), "an unlock reaches no later apply");
    ok(!this.ahead[stack]?.running, "nothing is unlocked during a running apply");
    delete this.ahead[stack];
  }

  /** Short of an unlock, a state that is ahead is freed only by a merge of what it holds. */
  released(stack) {
    const { pull } = this.ahead[stack] ?? {};
    if (pull === undefined) return;
    ok(pull.state === "merged" && pull.baseRef === "main", "promise 5: an applied state stays held until its merge");
    ok(
      this.world.commits.get(pull.merge.commit)[stack] === this.world.states[stack].resources,
      "promise 5: what merged is what was applied",
    );
    delete this.ahead[stack];
  }

  /** Those that did the same to the same state, on the same head and base, with no apply start in between. */
  twins(plan) {
    const same = ["pull", "stack", "head", "baseRef", "fingerprint", "starts"];
    return [...this.plans.values()].filter((other) => !other.preview && same.every((key) => other[key] === plan[key]));
  }

  isAllowed(pull, plan) {
    const twins = this.twins(plan);
    return pull.comments.some(
      ({ request, author, at }) =>
        request.kind === "allow-destroy" &&
        author !== "author" &&
        this.world.roles[author] === "maintain" &&
        twins.some(({ id, shownAt }) => id === request.plans[0].planId && shownAt < at),
    );
  }

  approvers(pull, plan, command) {
    const since = Math.min(...this.twins(plan).map(({ shownAt }) => shownAt ?? Infinity));
    const heeded = pull.reviews.filter(
      ({ verdict, submittedAt }) => verdict !== "approved" || submittedAt <= command.at,
    );
    const latest = [...new Map(heeded.map((review) => [review.login, review])).values()].filter(({ login }) =>
      WRITERS.includes(this.world.roles[login]),
    );
    ok(!latest.some(({ verdict }) => verdict === "changes-requested"), "requested changes block");
    return latest.filter(
      ({ login, verdict, commit, submittedAt }) =>
        verdict === "approved" &&
        login !== "author" &&
        commit === pull.head &&
        submittedAt > since &&
        (plan.stack !== "b" || this.world.owners.has(login)),
    );
  }

  started(pull, task) {
    const { world } = this;
    const plan = this.plans.get(task.planId);
    const { stack } = plan;
    const command = pull.comments.find(({ id }) => id === task.commandId);
    ok(plan.pull === pull && !plan.preview, "promise 1: only a stored plan of this pull request is applied");
    ok(!this.startedPlans.has(plan), "promise 2: a plan starts at most once");
    const renews = (other) => other.shownAt < command.at && (other === plan || world.now >= other.finishedAt + TTL_MS);
    ok(
      command.request.kind === "apply" && this.twins(plan).some(renews),
      "promise 3: the command came after the plan, or after an identical one that has expired",
    );
    ok(this.verdicts.get(command.id) === "command-accepted", "promise 3: a refused command never fires");
    ok(
      stack === "b" ? LISTED.appliers.includes(command.author) : WRITERS.includes(world.roles[command.author]),
      "promise 3: the commander may apply",
    );
    ok(
      this.approvers(pull, plan, command).length > 0 && !pull.reviewRequired,
      "promise 3: it was approved after it was published",
    );
    ok(
      !pull.comments.some(
        ({ id, request, commentId }) =>
          request.kind === "cancel" && commentId > command.commentId && this.verdicts.get(id) === "command-accepted",
      ),
      "a cancelled command never fires",
    );
    ok(
      pull.state === "open" && !pull.draft && !pull.fork && pull.baseRef === "main",
      "only an open, ready pull request into an apply branch applies",
    );
    ok(
      !plan.unknown && (plan.destroy === 0 || this.isAllowed(pull, plan)),
      "the plan is within max_destroy, or was allowed",
    );
    ok(
      plan.head === pull.head && task.stack.code.head === pull.head && plan.wanted === world.wanted(pull)[stack],
      "promise 5: the plan is of the code that would merge",
    );
    if (plan.reused) this.count("reused");
    ok(
      plan.writes === world.states[stack].writes || this.overtaken(stack),
      "promise 5: the plan is of the state as it is",
    );
    ok(world.now < plan.finishedAt + TTL_MS, "the plan has not expired");
    ok((this.ahead[stack]?.pull ?? pull) === pull, "promise 5: no other pull request has applied here and not merged");
    ok(
      pull.marks.some(({ state, phase }) => state === STATE[stack] && phase === "applying"),
      "GitHub carries the hold before the apply starts",
    );
    ok(
      this.halted.get(`${pull.number} ${stack}`) !== pull.head,
      "after a failed or lost apply, only /plan or a push plans again",
    );
    this.startedPlans.add(plan);
    world.states[stack].starts += 1;
    this.ahead[stack] = { pull, commandAt: command.at, running: true };
  }

  /** An apply that outlives its report as unknown can write at any time. The recovery steps say to rule that out. */
  overtaken(stack) {
    return this.haunted.has(stack);
  }

  /** A plan that is shown for a later head is a new plan to everyone who must agree to it. */
  reusing(pull, plan) {
    if (plan.head === pull.head) return;
    const [before, after] = [plan.head, pull.head].map((head) => this.world.commits.get(head).script);
    ok(before === after && plan.baseRef === pull.baseRef, "no plan is reused across an unknown file or a retarget");
    Object.assign(plan, { head: pull.head, shownAt: undefined, reused: true });
  }

  published(pull, assessment, planIds) {
    const { world } = this;
    for (const { status } of assessment?.stacks ?? []) {
      if (status.plan && status.kind !== "applied" && status.kind !== "applying")
        this.reusing(pull, this.plans.get(status.plan.id));
    }
    for (const id of planIds) this.plans.get(id).shownAt ??= world.githubTime;
    pull.green = assessment?.plan === "success" && assessment.apply === "success";
    if (assessment === undefined) return;
    const wanted = world.wanted(pull);
    const base = world.commits.get(world.tips[pull.baseRef]);
    const concerned = STACKS.filter((stack) => wanted[stack] !== base[stack] || this.ahead[stack]?.pull === pull);
    for (const stack of concerned) {
      const plan = planIds.map((id) => this.plans.get(id)).find((each) => each.stack === stack);
      const status = assessment.stacks.find((report) => report.stack.id === stack)?.status.kind;
      if (assessment.plan === "success" && status !== "applied") {
        ok(plan?.wanted === wanted[stack], "promise 6: planlock/plan is green only with a plan of this code");
        ok(
          status === "applying" || (!plan.unknown && (plan.destroy === 0 || this.isAllowed(pull, plan))),
          "promise 6: planlock/plan is green only within the limit",
        );
      }
      if (assessment.apply === "success") {
        ok(
          world.states[stack].resources === wanted[stack] || this.overtaken(stack),
          "promise 6: planlock/apply is green only if the state is the code",
        );
        ok(
          (this.ahead[stack]?.pull ?? pull) === pull,
          "promise 6: planlock/apply is not green on a state that another holds",
        );
        ok(status === "applied" || !plan.preview, "promise 6: a preview proves nothing");
        this.count("green");
      }
    }
    if (assessment.plan === "failure") {
      ok(
        assessment.blockers.length + assessment.stacks.flatMap(({ blockers }) => blockers).length > 0,
        "a failed check gives its reasons",
      );
    }
  }

  decidedAgain(first, decideAgain) {
    const second = decideAgain();
    ok(
      second.audit.length === 0 && isDeepStrictEqual([second.docket, second.ledger], [first.docket, first.ledger]),
      "promise 8: deciding again changes nothing",
    );
  }
}
