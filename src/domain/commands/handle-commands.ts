import { withSelector } from "./atlantis-selection.ts";
import { type BlockerMessage, fromStored } from "../blockers/blocker.ts";
import { byWritingOrder, refuse, type Command, type Progress } from "./command.ts";
import { acceptState } from "./accept-state.ts";
import { apply } from "./apply.ts";
import { cancel } from "./cancel.ts";
import { abandon, allowDestroy } from "./overrides.ts";
import { planEverything, planNamed } from "./plan.ts";
import { overrideFreeze, probe, promote } from "./rollout.ts";
import { unlock } from "./unlock.ts";
import type { Discovery } from "../stacks/discovery.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { audit, type Draft } from "../subjects/draft.ts";
import { knowsEveryone } from "../pulls/lookups.ts";
import { needsRole } from "../approval/commenter-rules.ts";
import { isOpen, notFork } from "../approval/pull-request-rules.ts";
import { currentDiscovery, type RuleContext } from "../pulls/rule-context.ts";
import { affectedStacks } from "../pulls/stack-status.ts";
import { asFirstLook } from "../approval/bot-pushes.ts";
import { plansOf } from "../plans/entry.ts";

const WAIT: Progress = { kind: "pending" };

export function withCommands(record: PullRequestRecord, inbox: readonly Command[]): PullRequestRecord {
  const known = new Set(record.commands.map(({ id }) => id));
  const fresh = inbox.filter(({ id }) => !known.has(id));
  const stored = fresh.map((command) => ({ ...command, progress: WAIT, accepted: false, reacted: false }));
  return { ...record, commands: [...record.commands, ...stored].toSorted(byWritingOrder) };
}

function asWriter({ facts }: RuleContext, command: Command, act: () => Progress): Progress {
  const blockers = needsRole(facts, command.author, "write");
  return blockers.length > 0 ? refuse(...blockers) : act();
}

function whileRunnable({ facts }: RuleContext, act: () => Progress): Progress {
  const blockers = [...isOpen(facts), ...notFork(facts)];
  return blockers.length > 0 ? refuse(...blockers) : act();
}

function withStacks(context: RuleContext, act: (found: Discovery) => Progress): Progress {
  return whileRunnable(context, () => {
    const current = currentDiscovery(context);
    if (current.kind === "pending") return WAIT;
    return current.kind === "failed" ? refuse(...fromStored(current.blockers)) : act(current.found);
  });
}

/** With nothing planned for this head, no later plan could be the one that was meant, so there is no use in waiting. */
function cameBeforeAnyPlan(context: RuleContext): boolean {
  const { record } = context;
  const planned = plansOf(record).some((plan) => plan.binding.revision === record.revision?.serial);
  return !planned && currentDiscovery(context).kind === "pending";
}

function handle(draft: Draft & RuleContext, command: Command): Progress {
  const { request } = command;
  if (draft.facts.limits.planOnly && (request.kind === "apply" || request.kind === "promote"))
    return refuse({ code: "plan-only" });
  switch (request.kind) {
    case "invalid":
      return refuse(...fromStored([request.blocker]));
    case "help":
      return asWriter(draft, command, () => ({ kind: "answering", answer: { kind: "help" } }));
    case "cancel":
      return asWriter(draft, command, () => cancel(draft, command));
    case "unlock":
      return unlock(draft, command, request);
    case "plan":
      return asWriter(draft, command, () =>
        asFirstLook(draft, command, () =>
          request.stacks.length === 0
            ? whileRunnable(draft, () => planEverything(draft))
            : withStacks(draft, (found) => withSelector(request, found, (named) => planNamed(draft, named, found))),
        ),
      );
    case "apply":
      if (cameBeforeAnyPlan(draft)) return whileRunnable(draft, () => refuse({ code: "no-plan" }));
      return withStacks(draft, (found) => withSelector(request, found, (named) => apply(draft, command, named, found)));
    case "allow-destroy":
      return withStacks(draft, (found) => allowDestroy(draft, command, request, affectedStacks(draft, found)));
    case "promote":
      return withStacks(draft, (found) => promote(draft, command, request, found));
    case "probe":
      return asWriter(draft, command, () => withStacks(draft, (found) => probe(draft, request, found)));
    case "override-freeze":
      return withStacks(draft, (found) => overrideFreeze(draft, command, request, found));
    case "accept-state":
      return withStacks(draft, (found) => acceptState(draft, command, request, affectedStacks(draft, found)));
    case "abandon":
      return withStacks(draft, (found) => abandon(draft, command, request, affectedStacks(draft, found)));
  }
}

function refusalOf(progress: Progress): BlockerMessage[] | undefined {
  return progress.kind === "answering" && progress.answer.kind === "refused" ? progress.answer.blockers : undefined;
}

/** Gives each command its one verdict. Those that need the stacks wait for discovery together, and so keep their order. */
export function handleCommands(draft: Draft & RuleContext): void {
  const pending = draft.record.commands.filter(({ progress }) => progress.kind === "pending");
  if (pending.length === 0 || !knowsEveryone(draft)) return;
  for (const command of pending) {
    command.progress = handle(draft, command);
    command.accepted = command.progress.kind !== "pending" && refusalOf(command.progress) === undefined;
  }
  // Afterwards, because a `/cancel` refuses the commands that were waiting before it.
  for (const { id, author, request, progress } of pending) {
    if (progress.kind === "pending") continue;
    const codes = refusalOf(progress)?.map(({ code }) => code);
    const detail = codes === undefined ? request.kind : `${request.kind}: ${[...new Set(codes)].join(", ")}`;
    audit(draft, {
      kind: codes === undefined ? "command-accepted" : "command-refused",
      actor: author,
      commandId: id,
      detail,
    });
  }
}
