import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { backUp } from "../../../src/server/backup/backup.ts";
import { restore } from "../../../src/server/backup/restore.ts";
import { NOTICE_MS, RETIRED_MS, ROTATION_MS, SigningKeys } from "../../../src/server/store/signing-keys.ts";
import { connect, ENGINES, testDatabase } from "../../support/databases.mjs";
import { scratch } from "../../toolchain/scratch.ts";

const T0 = Date.UTC(2030, 0, 1);
const [OLD, NEW] = [randomBytes(32), randomBytes(32)];

async function emptyTables(engine: string) {
  const { database, remove } = await testDatabase(engine);
  onTestFinished(remove);
  return database;
}

async function ids(keys: SigningKeys, now: number) {
  const { retired, signing, next } = await keys.current(now);
  return { retired: retired.map(({ id }) => id), signing: signing.id, next: next.map(({ id }) => id) };
}

describe.each(ENGINES)("on %s", (engine) => {
  test("servers share the keys; each is published before it signs, and until its tokens have expired", async () => {
    const database = await emptyTables(engine);
    const [one, other] = [new SigningKeys(database, [OLD]), new SigningKeys(database, [OLD])];
    const [first, seen] = await Promise.all([ids(one, T0), ids(other, T0)]);
    expect(seen).toEqual(first);
    expect(first).toMatchObject({ retired: [], next: [expect.any(String)] });
    expect(await ids(other, T0 - 60_000), "a clock that is behind").toEqual(first);
    expect(await ids(one, T0 + ROTATION_MS - 1)).toEqual(first);

    const second = await ids(one, T0 + ROTATION_MS);
    expect(second).toEqual({ retired: [first.signing], signing: first.next[0], next: [expect.any(String)] });
    expect(await ids(other, T0 + ROTATION_MS + RETIRED_MS - 1)).toEqual(second);
    expect(await ids(other, T0 + ROTATION_MS + RETIRED_MS)).toEqual({ ...second, retired: [] });

    // After a year without a server, the key that verifiers know signs, and its successor is announced first.
    const late = T0 + 365 * 86_400_000;
    const { signing, next } = await one.current(late);
    expect([signing.id, next[0].signsFrom]).toEqual([second.next[0], late + NOTICE_MS]);
    const rows = await database.sql.selectFrom("signing_keys").selectAll().execute();
    expect(rows).toHaveLength(2);
    const der = signing.privateKey.export({ type: "pkcs8", format: "der" });
    expect(rows.some(({ sealed }) => Buffer.from(sealed).includes(der.subarray(-64)))).toBe(false);
  });

  test("`rotate` keeps tokens valid, and `revoke` voids them on every server", async () => {
    const database = await emptyTables(engine);
    const [one, other] = [new SigningKeys(database, [OLD]), new SigningKeys(database, [OLD])];
    const first = await ids(other, T0);
    await one.rotate(T0 + 1000);
    const rotated = await ids(other, T0 + 1000);
    expect(rotated).toMatchObject({ retired: [first.signing], signing: first.next[0] });
    await one.revoke();
    const fresh = Object.values(await ids(other, T0 + 2000)).flat();
    expect(fresh).toHaveLength(2);
    expect(fresh.filter((id) => Object.values(rotated).flat().includes(id))).toEqual([]);
  });
});

test("a new PLANLOCK_KEY keeps the signing key, and within days nothing signs that the old one sealed", async () => {
  const database = await emptyTables("embedded");
  const first = await ids(new SigningKeys(database, [OLD]), T0);
  const prepared = new SigningKeys(database, [OLD, NEW]);
  await prepared.followKeyring(T0);
  expect(await ids(prepared, T0)).toEqual(first);

  await new SigningKeys(database, [NEW, OLD]).followKeyring(T0);
  const alone = new SigningKeys(database, [NEW]);
  const after = await ids(alone, T0);
  expect([after.signing, await ids(prepared, T0)]).toEqual([first.signing, after]);
  expect(Object.values(first).flat()).not.toContain((await ids(alone, T0 + NOTICE_MS)).signing);
});

test("a key that PLANLOCK_KEY does not open is never published", async () => {
  const database = await emptyTables("embedded");
  const foreign = Object.values(await ids(new SigningKeys(database, [OLD]), T0)).flat();
  const own = Object.values(await ids(new SigningKeys(database, [NEW]), T0)).flat();
  expect(own.filter((id) => !foreign.includes(id))).toEqual([expect.any(String), expect.any(String)]);
  expect(own).toHaveLength(2);
});

test("a restored backup signs with the same keys", async () => {
  const { database, url, remove } = await testDatabase("embedded");
  onTestFinished(remove);
  const before = await ids(new SigningKeys(database, [OLD]), T0);
  const [file, directory] = [join(await scratch(), "backup"), await scratch()];
  expect(await backUp({ kind: "embedded", directory: url.slice("file:".length) }, file)).toMatchObject({ ok: true });
  expect(await restore({ kind: "embedded", directory }, file, { replace: false })).toMatchObject({ ok: true });
  const restored = await connect(`file:${directory}`);
  onTestFinished(() => restored.close());
  expect(await ids(new SigningKeys(restored, [OLD]), T0)).toEqual(before);
});
