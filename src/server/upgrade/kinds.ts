import { hash } from "node:crypto";
import { z } from "zod";
import { AppliedVersion } from "../../domain/applies/versions.ts";
import { Command } from "../../domain/commands/command.ts";
import { KEEP_ANNOUNCEMENTS_MS } from "../../domain/github-lag/announcements.ts";
import { Push } from "../../domain/merges/base-moves.ts";
import { RunSummary } from "../../domain/runs/run-history.ts";
import { Repository } from "../../domain/stacks/repository.ts";
import { driftSubject, pullSubject, subjectKey } from "../../domain/subjects/subject.ts";
import { PullRequestOverview } from "../comments/overview.ts";
import { auditEntries, auditHeads } from "./audit-copies.ts";
import { eachField, eachItem, eachMember, eachText, rowCopy, type Copy, type Reader } from "./copy.ts";
import { repositoryRecords, subjectRecords } from "./record-copies.ts";
import type { OldKey } from "./redis-keys.ts";

/** What becomes of each kind of key that an earlier release wrote. A kind that is not named here is left as it is. */

const Versioned = z.object({ v: z.literal(1) });
const Head = Versioned.extend({ head: z.string(), baseRef: z.string() });
const HistoryEntry = RunSummary.extend({ ...Versioned.shape, pull: z.int().nullable() });
/** For a key that has lost its expiry, in a table whose rows all have one. */
const NEVER = Number.MAX_SAFE_INTEGER;

/** The text is stored as it is, so it is checked only to stop here what would otherwise fail later. */
function checked(key: OldKey, schema: z.ZodType, json: string): string {
  key.parse(schema, json);
  return json;
}

function sealed(key: OldKey, text: string): string {
  return key.parse(z.base64(), JSON.stringify(text));
}

/** What follows the repository's id in the key's name. */
function afterId({ name }: OldKey): string {
  return name.slice(name.indexOf(":") + 1);
}

function workingCopy(key: OldKey, scope: string, name: string, value: string, writtenAt = Date.now()): Copy {
  return rowCopy("working_data", { scope, name }, { value }, { written_at: writtenAt, expires_at: key.expiresAt });
}

const ownWrites = eachField((key, name, json) =>
  workingCopy(key, `${key.kind} ${key.number()} ${afterId(key)}`, name, checked(key, Versioned, json)),
);

/** In the order of the store's parts. Bundles, logs and the like are in blob-copies.ts. */
export const IMPORTED = new Map<string, Reader>(
  Object.entries({
    docket: subjectRecords,
    ledger: repositoryRecords,
    audit: auditEntries,
    "audit-head": auditHeads,
    inbox: eachField((key, id, json) =>
      rowCopy(
        "inbox",
        { subject: subjectKey(key.subject()), id },
        { json, received_at: Math.ceil(key.parse(Command, json).at) },
      ),
    ),
    outputs: eachField((key, state, text) =>
      rowCopy("outputs", { repository_id: key.number(), state }, { sealed: sealed(key, text) }),
    ),
    "apply-outputs": eachText((key, text) =>
      rowCopy(
        "apply_outputs",
        { run_id: key.name },
        { sealed: sealed(key, text) },
        { expires_at: key.expiresAt ?? NEVER },
      ),
    ),
    withheld: eachField((key, state, json) =>
      rowCopy("withheld", { repository_id: key.number(), state }, { json: checked(key, Versioned, json) }),
    ),
    run: eachText((key, json) => {
      const [id, { pull, startedAt }] = [key.number(), key.parse(HistoryEntry, json)];
      // Only a pull request's runs are ever listed, and the key does not say which other subject had this one.
      const subject = subjectKey(pull === null ? driftSubject(id) : pullSubject(id, pull));
      const values = { subject, started_at: Math.ceil(startedAt), json };
      return rowCopy("run_history", { repository_id: id, run_id: afterId(key) }, values, {
        expires_at: key.expiresAt ?? NEVER,
      });
    }),
    versions: eachItem((key, json, serial) => {
      const version = { repository_id: key.number(), state: afterId(key), serial };
      return rowCopy("versions", version, { json: checked(key, AppliedVersion, json) });
    }, true),
    "unkept-logs": eachMember((_, runId, since) => rowCopy("pending_logs", { run_id: runId }, { since })),
    repositories: eachField((key, id, json) =>
      rowCopy("repositories", { id: key.number(id) }, { json: checked(key, Repository.extend(Versioned.shape), json) }),
    ),
    "repository-ids": eachField((key, name, id) =>
      rowCopy("repository_names", { name }, { repository_id: key.number(id) }),
    ),
    due: eachMember((key, subject, time) =>
      rowCopy("schedule", { subject: subjectKey(key.subject(subject)) }, { due_at: time, free_at: 0 }),
    ),
    "look-again": eachText((key, time) => workingCopy(key, "look-again", key.name, String(key.number(time)))),
    pushes: eachItem((key, json, serial) =>
      workingCopy(key, `pushes ${key.name}`, String(serial), checked(key, Push, json), serial),
    ),
    announced: eachMember((key, json, seenAt) => {
      const row = { scope: `announced ${key.number()} ${afterId(key)}`, name: hash("sha256", json) };
      const times = { written_at: seenAt, expires_at: seenAt + KEEP_ANNOUNCEMENTS_MS };
      return rowCopy("working_data", row, { value: checked(key, Versioned, json), ...times });
    }),
    "written-checks": ownWrites,
    "written-comments": ownWrites,
    heads: eachField((key, pull, json) => {
      const { head, baseRef } = key.parse(Head, json);
      return rowCopy("heads", { repository_id: key.number(), pull: key.number(pull) }, { head, base_ref: baseRef });
    }),
    verdict: eachText((key, json) => workingCopy(key, "verdict", key.name, checked(key, Versioned, json))),
    board: eachText((key, json) => workingCopy(key, "overview", key.name, checked(key, PullRequestOverview, json))),
    session: eachText((key, text) => workingCopy(key, "session", key.key, sealed(key, text))),
  }),
);

/** Deleted with the others, each for its reason. */
export const DROPPED = new Set([
  // Imported with the record that has the plan.
  "changes",
  // Indexes of what is imported.
  "watchers",
  "applied",
  "runs-of",
  // The first reconcile or sweep reads GitHub and makes them again.
  "blockers",
  "swept",
  "visits",
  "recent-reads",
  "passed-rules",
  "failures",
  "lagging",
  // Each run that a worker has gets a new one.
  "heartbeat",
  // Tickets are offered again, under other names. Locks, which are not named here, all expire.
  "queue",
]);

/** All that the import writes, but for blobs and what goes with a deleted record. */
export const FILLED_TABLES = [
  "records",
  "audit_entries",
  "audit_heads",
  "audit_index",
  "audit_stacks",
  "audit_applies",
  "audit_times",
  "inbox",
  "outputs",
  "apply_outputs",
  "withheld",
  "run_history",
  "versions",
  "pending_logs",
  "repositories",
  "repository_names",
  "schedule",
  "heads",
  "working_data",
] as const;
