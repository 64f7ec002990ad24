import type { Keyring } from "../../config/environment/keyring.ts";
import { ChainKeys } from "../../protocol/audit/chain.ts";
import { DatabaseBlobs } from "../blobs/database-blobs.ts";
import type { Database } from "../database/database.ts";
import { Activity } from "./activity.ts";
import { Announcements } from "./announcements.ts";
import { AuditLog } from "./audit-log.ts";
import { Epochs } from "./epochs.ts";
import { Heads } from "./heads.ts";
import { HeartbeatStore } from "./heartbeats.ts";
import { Inbox } from "./inbox.ts";
import { Locks } from "./locks.ts";
import { MarkerStamps } from "./marker-stamps.ts";
import { Overviews } from "./overviews.ts";
import { OwnWrites } from "./own-writes.ts";
import { PassedRules } from "./passed-rules.ts";
import { PendingLogs } from "./pending-logs.ts";
import { Pushes } from "./pushes.ts";
import { RecentReads } from "./recent-reads.ts";
import { recordCaches } from "./record-cache.ts";
import { RecordStore } from "./records.ts";
import { Repositories } from "./repositories.ts";
import { RunHistory } from "./run-history.ts";
import { RunResults } from "./run-results.ts";
import { Schedule } from "./schedule.ts";
import { Sessions } from "./sessions.ts";
import { SigningKeys } from "./signing-keys.ts";
import { Verdicts } from "./verdicts.ts";
import { Versions } from "./versions.ts";
import { Watches } from "./watches.ts";
import { WorkingData } from "./working-data.ts";

/** All that the server keeps, in the domain's terms. */
export interface Store {
  /**
   * What `work` does through the store that it is given is saved whole or not at all. A repository's transactions take
   * turns. `work` may wait for nothing else: not for GitHub or Redis, and not for the store that this was called on.
   * It may be run more than once.
   */
  transaction: <Result>(repositoryId: number, work: (inside: Store) => Promise<Result>) => Promise<Result>;
  /** Removes what has expired, except from the audit log. */
  prune(now: number): Promise<void>;

  // What users would miss.
  records: RecordStore;
  audit: AuditLog;
  inbox: Inbox;
  runResults: RunResults;
  runHistory: RunHistory;
  blobs: DatabaseBlobs;
  versions: Versions;
  pendingLogs: PendingLogs;
  repositories: Repositories;
  signingKeys: SigningKeys;

  // What is to be done next, and by whom.
  schedule: Schedule;
  watches: Watches;
  pushes: Pushes;
  heartbeats: HeartbeatStore;
  locks: Locks;

  // What has lately been heard from GitHub, or written to it.
  announcements: Announcements;
  ownWrites: OwnWrites;
  heads: Heads;
  recentReads: RecentReads;
  passedRules: PassedRules;
  verdicts: Verdicts;

  // What shows that the database is behind GitHub.
  epochs: Epochs;
  markerStamps: MarkerStamps;

  // For the console and the metrics.
  activity: Activity;
  overviews: Overviews;
  sessions: Sessions;
}

export function openStore(opened: Database, keys: Keyring, leaseMs: number): Store {
  const [caches, chainKeys] = [recordCaches(), new ChainKeys(keys)];
  /** `turnOf` is the repository whose transaction `database` is. */
  function storeOn(database: Database, turnOf?: number): Store {
    const data = new WorkingData(database);
    const transaction: Store["transaction"] = (repositoryId, work) =>
      repositoryId === turnOf
        ? work(store)
        : database.exclusive(`repository ${repositoryId}`, (inside) => work(storeOn(inside, repositoryId)));
    const store: Store = {
      transaction,
      async prune(now) {
        const { records, runResults, runHistory, schedule } = store;
        for (const part of [data, schedule, runResults, runHistory, records]) await part.prune(now);
      },
      records: new RecordStore(database, caches, transaction),
      audit: new AuditLog(database, chainKeys),
      inbox: new Inbox(database),
      runResults: new RunResults(database, keys),
      runHistory: new RunHistory(database),
      blobs: new DatabaseBlobs(database),
      versions: new Versions(database),
      pendingLogs: new PendingLogs(database),
      repositories: new Repositories(database),
      signingKeys: new SigningKeys(database, keys),
      schedule: new Schedule(database, leaseMs),
      watches: new Watches(database),
      pushes: new Pushes(data),
      heartbeats: new HeartbeatStore(data, leaseMs),
      locks: new Locks(data, leaseMs),
      announcements: new Announcements(data),
      ownWrites: new OwnWrites(data),
      heads: new Heads(database),
      recentReads: new RecentReads(data),
      passedRules: new PassedRules(data),
      verdicts: new Verdicts(data),
      epochs: new Epochs(database),
      markerStamps: new MarkerStamps(database),
      activity: new Activity(database),
      overviews: new Overviews(data),
      sessions: new Sessions(data, keys),
    };
    return store;
  }
  return storeOn(opened);
}
