import { type BlockerMessage, fromStored } from "../blockers/blocker.ts";
import { hasAllLookups } from "../pulls/lookups.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import type { RuleContext } from "../pulls/rule-context.ts";
import { audit, type Draft } from "../subjects/draft.ts";
import {
  byWritingOrder,
  refuse,
  type Command,
  type Progress,
  type CommandName,
  type StoredCommand,
} from "./command.ts";
import type { Input } from "./definition.ts";
import { COMMANDS } from "./list.ts";

export function withCommands(record: PullRequestRecord, inbox: readonly Command[]): PullRequestRecord {
  const known = new Set(record.commands.map(({ id }) => id));
  const fresh = inbox.filter(({ id }) => !known.has(id));
  const stored = fresh.map((command): StoredCommand => ({
    ...command,
    progress: { kind: "pending" },
    accepted: false,
    reacted: false,
  }));
  return { ...record, commands: [...record.commands, ...stored].toSorted(byWritingOrder) };
}

function run<Name extends CommandName>(name: Name, input: Input<Name>): Progress {
  return COMMANDS[name].handle(input);
}

function handle(draft: Draft & RuleContext, command: Command): Progress {
  const { request } = command;
  if (request.kind === "invalid") return refuse(...fromStored([request.blocker]));
  return run(request.kind, { draft, command, request });
}

function refusalOf(progress: Progress): BlockerMessage[] | undefined {
  return progress.kind === "answering" && progress.answer.kind === "refused" ? progress.answer.blockers : undefined;
}

/**
 * Accepts or refuses each pending command. Those that need the stacks wait for discovery together, so they stay in
 * order.
 */
export function handleCommands(draft: Draft & RuleContext): void {
  const pending = draft.record.commands.filter(({ progress }) => progress.kind === "pending");
  if (pending.length === 0 || !hasAllLookups(draft)) return;
  for (const command of pending) {
    command.progress = handle(draft, command);
    command.accepted = command.progress.kind !== "pending" && refusalOf(command.progress) === undefined;
  }
  // Afterwards, because a `/cancel` refuses the commands that were waiting before it.
  for (const { id, author, request, progress } of pending) {
    if (progress.kind === "pending") continue;
    const codes = refusalOf(progress)?.map(({ code }) => code);
    const detail = codes === undefined ? request.kind : `${request.kind}: ${[...new Set(codes)].join(", ")}`;
    const kind = codes === undefined ? "command-accepted" : "command-refused";
    audit(draft, { kind, actor: author, commandId: id, detail });
  }
}
