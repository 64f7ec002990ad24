import type { Redis } from "ioredis";
import type { Keyring } from "../../config/environment/keyring.ts";
import { Activity } from "./activity.ts";
import { Announcements } from "./announcements.ts";
import { AuditLog } from "./audit-log.ts";
import { Heads } from "./heads.ts";
import { HeartbeatStore } from "./heartbeats.ts";
import { Inbox } from "./inbox.ts";
import { Locks } from "./locks.ts";
import { Overviews } from "./overviews.ts";
import { OwnWrites } from "./own-writes.ts";
import { PassedRules } from "./passed-rules.ts";
import { Pauses } from "./pauses.ts";
import { PendingLogs } from "./pending-logs.ts";
import { Pushes } from "./pushes.ts";
import { RecentReads } from "./recent-reads.ts";
import { RecordStore } from "./records.ts";
import { Repositories } from "./repositories.ts";
import { RunHistory } from "./run-history.ts";
import { RunResults } from "./run-results.ts";
import { Schedule } from "./schedule.ts";
import { Sessions } from "./sessions.ts";
import { Verdicts } from "./verdicts.ts";
import { Versions } from "./versions.ts";
import { WriteBudget } from "./write-budget.ts";

export interface Store {
  records: RecordStore;
  activity: Activity;
  announcements: Announcements;
  ownWrites: OwnWrites;
  heads: Heads;
  recentReads: RecentReads;
  passedRules: PassedRules;
  audit: AuditLog;
  overviews: Overviews;
  runHistory: RunHistory;
  inbox: Inbox;
  pushes: Pushes;
  schedule: Schedule;
  heartbeats: HeartbeatStore;
  runResults: RunResults;
  repositories: Repositories;
  verdicts: Verdicts;
  versions: Versions;
  pendingLogs: PendingLogs;
  sessions: Sessions;
  locks: Locks;
  pauses: Pauses;
  writeBudget: WriteBudget;
}

export function openStore(redis: Redis, keys: Keyring, leaseMs: number): Store {
  const audit = new AuditLog(redis, keys);
  const records = new RecordStore(redis, audit);
  return {
    records,
    activity: new Activity(redis, records),
    announcements: new Announcements(redis),
    ownWrites: new OwnWrites(redis),
    heads: new Heads(redis),
    recentReads: new RecentReads(redis),
    passedRules: new PassedRules(redis),
    audit,
    overviews: new Overviews(redis),
    runHistory: new RunHistory(redis),
    inbox: new Inbox(redis),
    pushes: new Pushes(redis),
    schedule: new Schedule(redis),
    heartbeats: new HeartbeatStore(redis, leaseMs),
    runResults: new RunResults(redis, keys),
    repositories: new Repositories(redis),
    verdicts: new Verdicts(redis),
    versions: new Versions(redis),
    pendingLogs: new PendingLogs(redis),
    sessions: new Sessions(redis, keys),
    locks: new Locks(redis, leaseMs),
    pauses: new Pauses(redis),
    writeBudget: new WriteBudget(redis),
  };
}
