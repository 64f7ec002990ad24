import { ok } from "node:assert/strict";
import { isSame } from "../../../src/domain/collections/json.ts";
import { GuardPromises, unknownAskers } from "./guard-promises.ts";
import { TTL_MS } from "./layouts.ts";
import { OrderPromises } from "./order-promises.ts";
import { stateOf } from "./world.ts";

const WRITERS = ["write", "maintain"];

/** The promises, stated again from what really happened, without a line of the core. `seen` is what GitHub said. */
export class Promises {
  /** By stack: the pull request whose apply the base branch does not have. */
  ahead = {};
  startedPlans = new Set();
  verdicts = new Map();
  haunted = new Set();
  /** By pull request and stack: where an apply ended badly, until a push or a `/plan`. */
  halted = new Map();
  /** By stack: the merge that last freed it. */
  landed = {};

  constructor(world, plans, tally) {
    Object.assign(this, { world, plans });
    this.count = (what) => tally.set(what, (tally.get(what) ?? 0) + 1);
    this.guards = new GuardPromises(this);
    this.order = new OrderPromises(this);
  }

  planning(pull, task, seen) {
    this.guards.running(pull, task);
    ok(!pull.fork, "a fork's code is never run");
    ok(seen.state === "open", "nothing is planned for a pull request that is not open");
  }

  wiped() {
    this.verdicts.clear();
    this.halted.clear();
    this.landed = {};
    for (const ahead of Object.values(this.ahead)) ahead.running = false;
    this.order.wiped();
    this.count("wipe");
  }

  /** A command whose verdict was lost before GitHub showed it is judged again. */
  restored(verdicts) {
    const isKept = (id) => verdicts.has(id) || this.world.pulls.some(({ answered }) => answered.has(id));
    this.verdicts = new Map([...this.verdicts, ...verdicts].filter(([id]) => isKept(id)));
    this.halted.clear();
    for (const ahead of Object.values(this.ahead)) ahead.running = false;
    this.order.wiped();
  }

  passing(pull, seen) {
    this.order.passing(pull, seen);
  }

  reported(job, outcome) {
    this.order.reported(job, outcome);
  }

  mayApply(login, stack) {
    const { appliers } = this.world.layout[stack].rules;
    return appliers.length > 0 ? appliers.includes(login) : WRITERS.includes(this.world.roles[login]);
  }

  /** Whether the pull request changes the stack's code, or has applied to it. */
  concerns(pull, seen, stack) {
    const changes = this.world.treeOf(seen)[stack] !== this.world.commits.get(seen.base)[stack];
    return changes || this.ahead[stack]?.pull === pull;
  }

  saved(pull, { audit }) {
    for (const { kind, commandId, stackId, actor } of audit) {
      this.count(kind);
      const comment = pull.comments.find(({ id }) => id === commandId);
      if (kind.startsWith("command-")) {
        ok(!this.verdicts.has(commandId), "a command gets one verdict");
        this.verdicts.set(commandId, kind);
      }
      if (kind === "command-accepted" && !["apply", "promote"].includes(comment.request.kind)) {
        ok(WRITERS.includes(this.world.roles[actor]), "a command takes write access");
        if (comment.request.kind === "plan")
          for (const stack of this.world.stacks) this.halted.delete(`${pull.number} ${stack}`);
      }
      if (kind === "promoted") {
        ok(this.mayApply(actor, stackId), "a promotion takes someone who may apply");
        this.order.promoted(pull, stackId, comment);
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
    this.landed[stack] = pull.merge.commit;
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
        !(pull.bot?.askers ?? ["author"]).includes(author) &&
        this.world.roles[author] === "maintain" &&
        twins.some(({ id, shownAt }) => id === request.plans[0].planId && shownAt < at),
    );
  }

  /** The approvals that stood when the command was written, from people who are not behind the pull request. */
  approvals(pull, seen, command) {
    const heeded = seen.reviews.filter(
      ({ verdict, submittedAt }) => verdict !== "approved" || submittedAt <= command.at,
    );
    const latest = [...new Map(heeded.map((review) => [review.login, review])).values()].filter(({ login }) =>
      WRITERS.includes(this.world.roles[login]),
    );
    ok(!latest.some(({ verdict }) => verdict === "changes-requested"), "requested changes block");
    const authors = pull.bot?.askers ?? ["author"];
    return latest.filter(({ login, verdict, byBot }) => verdict === "approved" && !byBot && !authors.includes(login));
  }

  approvers(approvals, seen, plan) {
    const since = Math.min(...this.twins(plan).map(({ shownAt }) => shownAt ?? Infinity));
    return approvals.filter(
      ({ login, commit, submittedAt }) =>
        commit === seen.head &&
        submittedAt > since &&
        (this.world.layout[plan.stack].rules.approvers.length === 0 || this.world.owners.has(login)),
    );
  }

  started(pull, task, seen) {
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
    ok(this.mayApply(command.author, stack), "promise 3: the commander may apply");
    const approvals = this.approvals(pull, seen, command);
    this.guards.started(pull, seen, approvals);
    ok(
      this.approvers(approvals, seen, plan).length - unknownAskers(pull) >= world.layout[stack].rules.approvals &&
        !seen.reviewRequired,
      "promise 3: enough people approved it after it was published",
    );
    ok(
      !pull.comments.some(
        ({ id, request, commentId }) =>
          request.kind === "cancel" && commentId > command.commentId && this.verdicts.get(id) === "command-accepted",
      ),
      "a cancelled command never fires",
    );
    ok(
      seen.state === "open" && !seen.draft && !seen.fork && seen.baseRef === "main",
      "only an open, ready pull request into an apply branch applies",
    );
    ok(
      !plan.unknown && (plan.destroy === 0 || this.isAllowed(pull, plan)),
      "the plan is within max_destroy, or was allowed",
    );
    ok(
      plan.head === seen.head && task.stack.code.head === seen.head && plan.wanted === world.treeOf(seen)[stack],
      "promise 5: the plan is of the code that would merge",
    );
    ok(
      !world.descends(world.tips.main, this.landed[stack]) || world.descends(seen.base, this.landed[stack]),
      "promise 5: the plan is on top of the merge that freed its state",
    );
    if (plan.reused) this.count("reused");
    ok(
      plan.writes === world.states[stack].writes || this.overtaken(stack),
      "promise 5: the plan is of the state as it is",
    );
    ok(world.now < plan.finishedAt + TTL_MS, "the plan has not expired");
    ok((this.ahead[stack]?.pull ?? pull) === pull, "promise 5: no other pull request has applied here and not merged");
    ok(
      pull.marker.marks.some(({ state, phase }) => state === stateOf(stack) && phase === "applying"),
      "GitHub carries the hold before the apply starts",
    );
    ok(
      this.halted.get(`${pull.number} ${stack}`) !== seen.head || new Set(pull.heads).size < pull.heads.length,
      "after a failed or lost apply, only /plan or a push plans again",
    );
    this.order.started(pull, plan, command, seen);
    this.startedPlans.add(plan);
    world.states[stack].starts += 1;
    this.ahead[stack] = { pull, commandAt: command.at, running: true };
  }

  /** An apply that outlives its report as unknown can write at any time. The recovery steps say to rule that out. */
  overtaken(stack) {
    return this.haunted.has(stack);
  }

  /** A plan that is shown for a later head is a new plan to everyone who must agree to it. */
  reusing(seen, plan) {
    if (plan.head === seen.head) return;
    const [before, after] = [plan.head, seen.head].map((head) => this.world.commits.get(head).script);
    ok(before === after && plan.baseRef === seen.baseRef, "no plan is reused across an unknown file or a retarget");
    Object.assign(plan, { head: seen.head, shownAt: undefined, reused: true });
  }

  published(pull, assessment, seen) {
    const { world } = this;
    const planIds = (assessment?.stacks ?? []).flatMap(({ status }) => status.plan?.id ?? []);
    for (const { status } of assessment?.stacks ?? []) {
      if (status.plan && status.kind !== "applied" && status.kind !== "applying")
        this.reusing(seen, this.plans.get(status.plan.id));
    }
    for (const id of planIds) this.plans.get(id).shownAt ??= world.githubTime;
    pull.green = assessment?.plan === "success" && assessment.apply === "success";
    // Whether a stack with nothing to do is listed depends on whether a pass saw a close that was then undone.
    const listed = assessment?.stacks.filter(({ status }) => status.kind !== "no-changes");
    const statuses = listed?.map(({ stack, status }) => `${stack.id} ${status.kind}`);
    pull.shown = [assessment?.plan, assessment?.apply, statuses];
    pull.waits = assessment !== undefined && [assessment.plan, assessment.apply].includes("pending");
    pull.waits ||= assessment?.stacks.some(({ rolloutBlock }) => rolloutBlock !== undefined);
    if (assessment === undefined) return;
    const wanted = world.treeOf(seen);
    if (assessment.apply === "success") this.order.green(pull, seen);
    for (const stack of world.stacks.filter((id) => this.concerns(pull, seen, id))) {
      const plan = planIds.map((id) => this.plans.get(id)).find((each) => each.stack === stack);
      const status = assessment.stacks.find((report) => report.stack.id === stack)?.status.kind;
      if (status === "deferred") this.order.deferred(stack, plan);
      else if (assessment.plan === "success" && status !== "applied") {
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
      second.audit.length === 0 && isSame([second.record, second.repoRecord], [first.record, first.repoRecord]),
      "promise 8: deciding again changes nothing",
    );
  }
}
