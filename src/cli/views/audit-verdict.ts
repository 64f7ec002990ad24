import type { ChainCheck } from "../../protocol/audit/chain-check.ts";
import { formatPosition, ORIGIN } from "../../protocol/audit/chain.ts";
import { printJson, refuse } from "../shared/output.ts";

function describe({ head, entries }: ChainCheck): string {
  if (head === undefined) return "The log is empty: nothing has happened yet, or the database was emptied.";
  const begun = new Date(head.begunAt).toISOString();
  return [
    `The log of repository ${head.repositoryId}, begun ${begun}, verifies. Entries: ${entries}.`,
    ...(head.trimmed.seq > 0 ? [`Retention has removed those up to entry ${head.trimmed.seq}.`] : []),
    `Head: ${formatPosition(head.last)}`,
    "Note the head outside the database, and give it to `--head` next time: only that shows a wipe or a rollback.",
  ].join("\n");
}

/** Gives the exit code. */
export function printVerdict(check: ChainCheck, { file, json }: { file?: string; json: boolean }): number {
  const faults = check.finish();
  const verified = faults.length === 0;
  if (json) {
    const { repositoryId = null, trimmed = ORIGIN, last = ORIGIN } = check.head ?? {};
    const extent = { repositoryId, entries: check.entries, trimmed: trimmed.seq };
    printJson({ verified, ...extent, head: verified ? formatPosition(last) : null, faults });
  } else if (verified) process.stdout.write(`${describe(check)}\n`);
  if (verified) return 0;
  const remedy =
    file === undefined
      ? "Compare it with an earlier export, and find out who can write to the database."
      : "Only an unchanged `planlock audit export` verifies, with the key that signed its head in PLANLOCK_KEY.";
  return refuse([
    ...faults.map(({ line, summary }) => ({ summary, remedy: "", ...(file !== undefined && { file, line }) })),
    { summary: "The audit log does not verify.", remedy },
  ]);
}
