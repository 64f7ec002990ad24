import type { Keyring } from "../config/environment/keyring.ts";
import { ChainKeys, Head } from "../protocol/audit/chain.ts";
import { parseJson } from "../protocol/json.ts";
import type { Database } from "./database/database.ts";

export class WrongKey extends Error {
  override message =
    "No key in PLANLOCK_KEY is the one that this database was written with. Set it to that key, or add that key to " +
    "its list. If the key is lost, see docs/guides/backup.md.";
}

/**
 * A server with another key could open no plan, and its first decision would break each audit log for good.
 * One head that names a listed key is enough, as the others are for `audit verify` to judge.
 */
export async function checkKey({ sql }: Database, keys: Keyring): Promise<void> {
  const chainKeys = new ChainKeys(keys);
  const rows = await sql.selectFrom("audit_heads").select("line").execute();
  const signatures = rows.flatMap(({ line }) => {
    const head = parseJson(Head, line);
    return head === undefined ? [] : chainKeys.check(line, head.key);
  });
  if (signatures.length > 0 && signatures.every((signature) => signature === "unknown-key")) throw new WrongKey();
}
