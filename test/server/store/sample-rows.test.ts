import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { Migrator } from "kysely";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allHolds } from "../../../src/domain/holds/repository-record.ts";
import { plansOf } from "../../../src/domain/plans/entry.ts";
import { parseSubject, pullSubject } from "../../../src/domain/subjects/subject.ts";
import { Artifacts } from "../../../src/protocol/artifacts/artifacts.ts";
import { DatabaseBlobs } from "../../../src/server/blobs/database-blobs.ts";
import { migrate, MIGRATIONS } from "../../../src/server/database/migrate.ts";
import { openStore } from "../../../src/server/store/store.ts";
import { branchTopic } from "../../../src/server/store/watches.ts";
import { connect, emptyDatabase, ENGINES } from "../../support/databases.mjs";
import { DAY_MS } from "./two-servers.ts";

/**
 * What a server had stored when it was killed. It is never made again: a change to a stored name needs a migration,
 * after which these rows must still open.
 */
const SAMPLE = JSON.parse(readFileSync(new URL("../../fixtures/rows/1.json", import.meta.url), "utf8"), (key, value) =>
  key === "expires_at" && value !== null
    ? Date.now() + DAY_MS
    : value?.base64
      ? Buffer.from(value.base64, "base64")
      : value,
);
const { repositoryId: ID, tables: TABLES } = SAMPLE;
const KEYS = [Buffer.from(SAMPLE.key, "hex")];
/** One that changes no stack is #2. */
const [MERGED, APPROVED, UNSAVED, APPLYING] = [1, 3, 4, 5].map((number) => pullSubject(ID, number));
/** The tables that others refer to. */
const PARENTS = ["records", "blob_uploads"];

describe.each(ENGINES)("rows from the first release with a database, in %s", (kind) => {
  let empty, database, store, artifacts;
  beforeAll(async () => {
    empty = await emptyDatabase(kind);
    database = await connect(empty.url);
    const provider = { getMigrations: async () => MIGRATIONS };
    const names = { migrationTableName: "migrations", migrationLockTableName: "migration_lock" };
    const { error } = await new Migrator({ db: database.sql, provider, ...names }).migrateTo(SAMPLE.migration);
    expect(error).toBeUndefined();
    for (const table of new Set([...PARENTS, ...Object.keys(TABLES)]))
      if (TABLES[table].length > 0) await database.sql.insertInto(table).values(TABLES[table]).execute();
    await migrate(database);
    store = openStore(database, KEYS, 1000);
    // Only a live log needs Redis.
    artifacts = new Artifacts(new DatabaseBlobs(database), undefined, KEYS);
  });
  afterAll(() => database.close().then(empty.remove));

  test("every record opens with all that its rows hold", async () => {
    const kinds = new Set();
    for (const { record: key, field, name, json } of await database.sql
      .selectFrom("record_parts")
      .selectAll()
      .execute()) {
      const subject = parseSubject(key);
      const record = await (subject ? store.records.record(subject) : store.records.repoRecord(ID));
      const whole = record[field];
      const value = name === "" ? whole : Array.isArray(whole) ? whole.find(({ id }) => id === name) : whole[name];
      expect(value, `${key} ${field} ${name}`).toEqual(JSON.parse(json));
      kinds.add(record.kind ?? "repository");
    }
    expect(kinds).toEqual(new Set(["pull", "drift", "merge-queue", "base", "repository"]));
  });

  test("holds, freezes, commands and runs are as they were, and their subjects are woken as before", async () => {
    const repoRecord = await store.records.repoRecord(ID);
    expect(allHolds(repoRecord).map(({ hold }) => [hold.stackId, hold.pull, hold.apply.outcome])).toEqual([
      ["unsaved", UNSAVED.number, "failed"],
      ["running", APPLYING.number, "running"],
    ]);
    expect(repoRecord.freezes).toMatchObject([{ name: "db", stacks: ["network"] }]);
    expect(await store.inbox.read(APPROVED)).toMatchObject([{ request: { kind: "apply" } }]);
    expect(await store.activity.runs(0)).toMatchObject([{ kind: "apply", phase: "running", subject: APPLYING }]);
    expect((await store.heartbeats.alive(await store.records.record(APPLYING))).size).toBe(1);
    expect(await store.watches.watching(ID, [branchTopic("main")])).toContainEqual(APPROVED);
  });

  test("an approved plan has its bundle, its changes, its diff and its log", async () => {
    const record = await store.records.record(APPROVED);
    const [{ state }] = record.discovery.result.found.stacks;
    const [{ id: planId, summary, approvableSince }] = plansOf(record);
    expect(approvableSince).toBeGreaterThan(0);
    const bundle = await artifacts.readBundle({ repositoryId: ID, state, planId }, summary.bundleDigest);
    expect(bundle.kind).toBe("intact");
    await bundle.close();
    expect((await store.runResults.changes([planId])).get(planId).listed).toMatchObject([
      { address: "terraform_data.x" },
    ]);
    expect(await text(await artifacts.readDiff(ID, planId))).toContain("terraform_data.x");
    expect(String(await artifacts.readLog(planId))).toContain("Stored the plan");
    expect(await store.runHistory.find(ID, planId)).toMatchObject({ stackId: "app", ending: { outcome: "planned" } });
  });

  test("applies have their versions, outputs and unsaved states", async () => {
    const [version] = await store.versions.latest(ID);
    expect(version).toMatchObject({ stackId: "network", pull: MERGED.number, by: "author" });
    const recorded = { stackId: "network", outputs: { id: { value: "net-1" } } };
    expect(await store.runResults.outputs(ID)).toMatchObject([recorded]);
    expect(await store.runResults.applyOutputs(ID, version.runId)).toMatchObject(recorded);
    const { unsaved } = Object.values<any>((await store.records.repoRecord(ID)).states).find((each) => each.unsaved);
    expect(JSON.parse(await artifacts.readErroredState(unsaved.runId)).resources).toHaveLength(1);
  });

  test("the audit log goes on, verifies, and answers filters", async () => {
    await store.audit.append(ID, [{ v: 1, at: Date.now(), pull: null, head: null, kind: "freeze-lifted" }]);
    const { check, lines } = await store.audit.open(ID);
    for await (const { line } of lines) check.add(line);
    expect([check.finish(), check.entries]).toEqual([[], TABLES.audit_entries.length + 1]);
    const stacksOf = async (filter) =>
      (await store.audit.history.applies(ID, filter, { limit: 10, order: "newest" })).applies.map(({ stack }) => stack);
    expect(await stacksOf({ person: "author" })).toEqual(["running", "unsaved", "network"]);
    expect(await stacksOf({ stack: "network", pull: MERGED.number, outcome: ["applied"] })).toEqual(["network"]);
  });

  test("the console and the checks find what was left for them", async () => {
    expect(await store.repositories.byId(await store.repositories.idOf("acme/infra-1"))).toMatchObject({ id: ID });
    expect(await store.markerStamps.newestAt(ID)).toBeGreaterThan(0);
    expect(await store.sessions.find(SAMPLE.session)).toMatchObject({ login: "author" });
    expect(await store.overviews.read(APPROVED)).toMatchObject({ stacks: [{ id: "app" }] });
    const { head } = await store.verdicts.read(APPROVED);
    expect(await store.heads.on(ID, head)).toEqual([{ number: APPROVED.number, head, baseRef: "main" }]);
    expect((await store.ownWrites.checks(ID, head)).get("planlock/plan").conclusion).toBe("success");
    expect(await store.ownWrites.comments(ID, APPROVED.number)).not.toEqual([]);
    expect(await store.announcements.about(ID, APPROVED.number, [])).toContainEqual(
      expect.objectContaining({ kind: "review" }),
    );
  });
});
