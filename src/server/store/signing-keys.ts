import { createPrivateKey, generateKeyPair, randomBytes, type KeyObject } from "node:crypto";
import { promisify } from "node:util";
import type { Keyring } from "../../config/environment/keyring.ts";
import { MAX_TOKEN_TTL_MS } from "../../config/operator/identities.ts";
import { seal, unseal } from "../../protocol/artifacts/seal.ts";
import { KEY_ID_PREFIX } from "../../protocol/runs/identity.ts";
import type { Database } from "../database/database.ts";
import type { Tables } from "../database/tables.ts";

const DAY_MS = 86_400_000;
export const ROTATION_MS = 30 * DAY_MS;
/** A verifier may keep a copy of the published keys for this long. */
export const NOTICE_MS = 2 * DAY_MS;
/** Its last token has expired by then, on any verifier's clock. */
export const RETIRED_MS = MAX_TOKEN_TTL_MS + 15 * 60_000;

type Row = Tables["signing_keys"];

export interface SigningKey {
  id: string;
  signsFrom: number;
  privateKey: KeyObject;
}

/** All of these are published. `next` is from the day that `signing` begins, so verifiers know it before it signs. */
export interface KeySet {
  retired: SigningKey[];
  signing: SigningKey;
  next: SigningKey[];
}

type Found = Omit<KeySet, "signing"> & { signing: SigningKey | undefined };

/** Takes tens of milliseconds or more, so it is never done inside a transaction. */
async function newKey(): Promise<Omit<SigningKey, "signsFrom">> {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
  return { id: `${KEY_ID_PREFIX}-${randomBytes(8).toString("hex")}`, privateKey };
}

/** `keys` are in the order in which they sign. The first signs even on a server whose clock is behind its maker's. */
function arrange(keys: readonly SigningKey[], now: number): Found {
  const index = Math.max(
    0,
    keys.findLastIndex(({ signsFrom }) => signsFrom <= now),
  );
  const retired = keys.slice(0, index).filter((_, at) => now < (keys[at + 1]?.signsFrom ?? now) + RETIRED_MS);
  return { retired, signing: keys[index], next: keys.slice(index + 1) };
}

const contextOf = (id: string): string => `signing key ${id}`;

/**
 * The keys that sign identity tokens, which all servers share. The table is read at each use, so a revocation counts on
 * every server at once. A row that `PLANLOCK_KEY` does not open is neither used nor published.
 */
export class SigningKeys {
  readonly #database: Database;
  readonly #keyring: Keyring;
  #opened = new Map<string, KeyObject>();
  #filling: Promise<void> | undefined;

  constructor(database: Database, keyring: Keyring) {
    this.#database = database;
    this.#keyring = keyring;
  }

  /** Makes whichever of the signing key and the next one is missing. That is all that rotation takes. */
  async current(now: number): Promise<KeySet> {
    for (;;) {
      const { signing, ...others } = arrange(this.#open(await this.#rows(this.#database)), now);
      if (signing !== undefined && others.next.length > 0) return { signing, ...others };
      await (this.#filling ??= this.#fill(now).finally(() => (this.#filling = undefined)));
    }
  }

  /** The next key, which verifiers know already, signs from now on. */
  async rotate(now: number): Promise<void> {
    const { signing, next } = await this.current(now);
    const signsFrom = Math.max(now, signing.signsFrom + 1);
    const promoted = this.#database.sql.updateTable("signing_keys").set({ signs_from: signsFrom });
    await promoted.where("id", "=", next[0]?.id ?? "").execute();
  }

  /** Whoever has one key may have them all, the next one included. */
  async revoke(): Promise<void> {
    await this.#exclusive((inside) => inside.sql.deleteFrom("signing_keys").execute());
  }

  /**
   * For a server that starts with another first key in `PLANLOCK_KEY`. The keys in use are sealed with that, so the old
   * one can be dropped. The next is replaced and brought forward, so that the old key and an old backup soon sign nothing.
   */
  async followKeyring(now: number): Promise<void> {
    const isFormer = ({ id, sealed }: Row): boolean => !unseal([this.#keyring[0]], contextOf(id), Buffer.from(sealed));
    const formerAmong = (rows: readonly Row[]): SigningKey[] => this.#open(rows.filter(isFormer));
    if (formerAmong(await this.#rows(this.#database)).length === 0) return;
    const made = await newKey();
    await this.#exclusive(async (inside) => {
      const rows = await this.#rows(inside);
      const former = formerAmong(rows);
      if (former.length === 0) return;
      const { next } = arrange(this.#open(rows), now);
      const kept = former.filter(({ id }) => !next.some((key) => key.id === id));
      const gone = [...former, ...next].map(({ id }) => id);
      await inside.sql.deleteFrom("signing_keys").where("id", "in", gone).execute();
      await this.#add(inside, [...kept, { ...made, signsFrom: now + NOTICE_MS }]);
    });
  }

  async #fill(now: number): Promise<void> {
    const made = await newKey();
    await this.#exclusive(async (inside) => {
      const rows = await this.#rows(inside);
      const keys = this.#open(rows);
      const { retired, signing, next } = arrange(keys, now);
      if (next.length > 0) return;
      // A row that does not open here may be in use on a server that has a newer key, so it goes only by its age.
      const isOver = ({ id, signs_from: from }: Row): boolean =>
        keys.some((key) => key.id === id)
          ? ![...retired, signing].some((key) => key?.id === id)
          : from < now - 2 * ROTATION_MS;
      for (const { id } of rows.filter(isOver))
        await inside.sql.deleteFrom("signing_keys").where("id", "=", id).execute();
      const signsFrom = signing === undefined ? now : Math.max(signing.signsFrom + ROTATION_MS, now + NOTICE_MS);
      await this.#add(inside, [{ ...made, signsFrom }]);
    });
  }

  #exclusive(work: (inside: Database) => Promise<unknown>): Promise<unknown> {
    return this.#database.exclusive("signing keys", work);
  }

  #rows({ sql }: Database): Promise<Row[]> {
    return sql.selectFrom("signing_keys").selectAll().orderBy("signs_from").orderBy("id").execute();
  }

  async #add({ sql }: Database, keys: readonly SigningKey[]): Promise<void> {
    const rows = keys.map(({ id, signsFrom, privateKey }) => ({
      id,
      signs_from: signsFrom,
      sealed: seal(this.#keyring, contextOf(id), privateKey.export({ type: "pkcs8", format: "der" })),
    }));
    await sql.insertInto("signing_keys").values(rows).execute();
  }

  #open(rows: readonly Row[]): SigningKey[] {
    const keys = rows.flatMap(({ id, signs_from: signsFrom, sealed }) => {
      const key = unseal(this.#keyring, contextOf(id), Buffer.from(sealed));
      if (key === undefined) return [];
      const privateKey = this.#opened.get(id) ?? createPrivateKey({ key, type: "pkcs8", format: "der" });
      return { id, signsFrom, privateKey };
    });
    this.#opened = new Map(keys.map(({ id, privateKey }) => [id, privateKey]));
    return keys;
  }
}
