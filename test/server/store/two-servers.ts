import { afterAll, beforeAll } from "vitest";
import { emptyRepoRecord } from "../../../src/domain/holds/repository-record.ts";
import { Database } from "../../../src/server/database/database.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { connect, testDatabase } from "../../support/databases.mjs";

export const KEYS = [Buffer.alloc(32, 1)];
export const DAY_MS = 24 * 60 * 60 * 1000;
const LEASE_MS = 60_000;

/** A store with caches of its own, which shows `onStatement` each statement that it has run, and its rows. */
export function watchedStore({ engine }, onStatement) {
  const nodes = new WeakMap();
  const sql = engine.sql.withPlugin({
    transformQuery: ({ queryId, node }) => (nodes.set(queryId, node), node),
    async transformResult({ queryId, result }) {
      const { sql: text } = engine.sql.getExecutor().compileQuery(nodes.get(queryId), queryId);
      onStatement({ text, rows: result.rows.length + Number(text.startsWith("select") ? 0 : result.numAffectedRows) });
      return result;
    },
  });
  return openStore(new Database({ ...engine, sql }), KEYS, LEASE_MS);
}

/** The stores of two servers, each with a connection of its own to one database, for a whole `describe`. */
export function useTwoServers(kind) {
  let [made, other, repositories] = [undefined, undefined, 0];
  const it: any = {
    /** One that has nothing cached. */
    newStore: (leaseMs = LEASE_MS) => openStore(it.database, KEYS, leaseMs),
    /** Gives the id of one that no other test uses. */
    async newRepository() {
      const id = ++repositories;
      await it.first.records.adoptRepoRecord(id, emptyRepoRecord(0));
      return id;
    },
    /** The keys of the repository's subjects that are due, which then are so no longer. */
    async woken(repositoryId) {
      const removal = it.database.sql.deleteFrom("schedule").where("subject", "like", `${repositoryId}:%`);
      const rows = await removal.returning("subject").execute();
      return rows.map(({ subject }) => subject.slice(subject.indexOf(":") + 1)).toSorted();
    },
  };
  beforeAll(async () => {
    made = await testDatabase(kind);
    other = await connect(made.url);
    it.database = made.database;
    [it.first, it.second] = [made.database, other].map((database) => openStore(database, KEYS, LEASE_MS));
  });
  afterAll(() => other.close().then(made.remove));
  return it;
}

/** A transition that replaces some fields of the record, and of the repository's. */
export function setting(fields, repoFields = {}) {
  return ({ record, repoRecord }) => ({
    record: { ...record, ...fields },
    repoRecord: { ...repoRecord, ...repoFields },
    audit: [],
  });
}
