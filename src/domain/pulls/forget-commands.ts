import type { StoredCommand, Command } from "../commands/command.ts";
import { withCommands } from "../commands/handle-commands.ts";
import type { PullRequestRecord } from "./pull-request-record.ts";

/**
 * Rules may look back at the latest accepted command of each kind, as when a webhook is late: an `/apply` stays
 * cancelled, and a `/cancel` stops nothing that was asked for since. A `/plan` of every stack is a kind of its own,
 * since it also asks for the stacks with `autoplan: false`.
 */
function latestOfEachKind(commands: readonly StoredCommand[]): Set<StoredCommand> {
  const kindOf = ({ request }: Command): string =>
    request.kind === "plan" && request.stacks.length === 0 ? "plan of every stack" : request.kind;
  const accepted = commands.filter((command) => command.accepted);
  return new Set(new Map(accepted.map((command) => [kindOf(command), command])).values());
}

/**
 * Drops the commands that have their answer, so that a record does not grow with each. The store keeps their ids, and
 * lets none of them through again.
 */
export function forgetAnsweredCommands(record: PullRequestRecord): void {
  const remembered = latestOfEachKind(record.commands);
  // An apply that was given up as lost may still report, which corrects its command's answer.
  const awaited = new Set(record.runs.flatMap(({ task }) => (task.kind === "apply" ? task.commandId : [])));
  const kept = record.commands.filter(
    (command) =>
      command.progress.kind !== "answered" ||
      !command.reacted ||
      command.lateResults !== undefined ||
      awaited.has(command.id) ||
      remembered.has(command),
  );
  const forgotten = record.commands.length - kept.length;
  if (forgotten > 0) record.forgottenCommands = (record.forgottenCommands ?? 0) + forgotten;
  record.commands = kept;
}

export interface InboxRead {
  commands: Command[];
  /** How many commands the record had dropped before the inbox was read. */
  forgottenBefore: number | undefined;
}

/**
 * Adds the inbox's commands to a record. If the reconcile has stalled since it read them, another reconcile may have
 * answered and dropped them, and they would run a second time. So this reconcile then fails, and is repeated.
 */
export function withInbox(record: PullRequestRecord, inbox: InboxRead | undefined): PullRequestRecord {
  if (inbox === undefined || inbox.commands.length === 0) return record;
  if (record.forgottenCommands !== inbox.forgottenBefore)
    throw new Error("Another reconcile has answered commands since this one read the inbox.");
  return withCommands(record, inbox.commands);
}
