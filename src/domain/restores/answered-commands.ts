import type { StoredCommand } from "../commands/command.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";

/** An answer is posted only after it is stored, so these have one on GitHub only if the database has gone back. */
function awaitsVerdict({ progress }: StoredCommand): boolean {
  if (progress.kind === "applying") return progress.steps.every(({ result }) => result !== null);
  return progress.kind === "pending";
}

/**
 * A command that GitHub shows an answer to is not carried out again, and its answer stays. A `/cancel` among them still
 * takes back an `/apply` that was written before it.
 */
export function withAnswers(record: PullRequestRecord, answered: ReadonlySet<string>): PullRequestRecord {
  if (answered.size === 0) return record;
  const commands = record.commands.map((command): StoredCommand => {
    if (!answered.has(command.id) || !awaitsVerdict(command)) return command;
    const accepted = command.accepted || command.request.kind === "cancel";
    return { ...command, progress: { kind: "answered" }, accepted, reacted: true };
  });
  return { ...record, commands };
}
