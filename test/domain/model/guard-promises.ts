import { ok } from "node:assert/strict";
import { CI_APP } from "./world.ts";

/** Someone asked an agent. Where GitHub names nobody, any one approver may be that person. */
export function unknownAskers({ bot }) {
  return Number(bot?.unattributed === true);
}

/** What is promised about bots, and about the base branch's own rules. */
export class GuardPromises {
  constructor({ world, verdicts, count }) {
    Object.assign(this, { world, verdicts, count });
  }

  running(pull, { stack }) {
    if (pull.bot?.autoplan !== false) return;
    const isLook = ({ id, request }) =>
      request.kind === "plan" &&
      this.verdicts.get(id) === "command-accepted" &&
      pull.headsAt[id].includes(stack.code.head);
    ok(pull.comments.some(isLook), "a bot's commit runs only on a person's `/plan`, written after it was pushed");
    this.count("bot planned on request");
  }

  started(pull, seen, approvals) {
    const { branch, owners } = this.world;
    ok(!branch.hidden && seen.branchRules !== null, "rules that were not read block");
    ok(approvals.length - unknownAskers(pull) >= branch.approvals, "the ruleset has its approvals");
    if (branch.codeOwners)
      ok(
        approvals.some(({ login }) => owners.has(login)),
        "a code owner has approved",
      );
    if (branch.lastPushApproval) {
      const isOfPush = ({ login, commit }) => commit === seen.head && login !== seen.lastPush.by;
      ok(approvals.some(isOfPush), "someone else has approved the last push");
    }
    if (branch.requiresCi) {
      const [{ state, appId } = {} as any] = seen.branchRules.results;
      ok(state === "passed" && appId === CI_APP, "the required check has passed on this commit");
      this.count("applied under a required check");
    }
    if (branch.approvals > 1 || branch.codeOwners) this.count("applied under required reviews");
    if (pull.bot?.unattributed || pull.bot?.askers.length > 0) this.count("agent's change applied");
  }
}
