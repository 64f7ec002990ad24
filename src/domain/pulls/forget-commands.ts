import type { StoredCommand, Command } from "../commands/command.ts";
import type { PullRequestRecord } from "./pull-request-record.ts";
import { withCommands } from "../commands/handle-commands.ts";

/** The accepted commands that rules look back at. The latest of each kind tells them as much as all would. */
const REMEMBERED: readonly ((command: StoredCommand) => boolean)[] = [
  // An `/apply` whose webhook is late stays cancelled.
  ({ request }) => request.kind === "cancel",
  // A `/cancel` whose webhook is late does not stop the plans that were asked for since.
  ({ request }) => request.kind === "plan",
  // Stacks with `autoplan: false` have been asked for.
  ({ request }) => request.kind === "plan" && request.stacks.length === 0,
];

/**
 * Drops the commands that have their answer, so that a record does not grow with each. The store keeps their ids, and
 * lets none of them through again.
 */
export function forgetAnsweredCommands(record: PullRequestRecord): void {
  const accepted = record.commands.filter((command) => command.accepted);
  const remembered = new Set(REMEMBERED.map((matches) => accepted.findLast(matches)));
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
 * Adds the inbox's commands to a record. If the pass has stalled since it read them, another pass may have answered and
 * dropped them, and they would run a second time. So this pass then fails, and is repeated.
 */
export function withInbox(record: PullRequestRecord, inbox: InboxRead | undefined): PullRequestRecord {
  if (inbox === undefined || inbox.commands.length === 0) return record;
  if (record.forgottenCommands !== inbox.forgottenBefore)
    throw new Error("Another pass has answered commands since this one read the inbox.");
  return withCommands(record, inbox.commands);
}
