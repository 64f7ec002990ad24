import { constants, unzipSync } from "node:zlib";

/** Looks into an installation's database and Redis, as someone with a copy of them could. */

const REDIS_READERS = {
  string: ["GET"],
  hash: ["HGETALL"],
  list: ["LRANGE", 0, -1],
  set: ["SMEMBERS"],
  zset: ["ZRANGE", 0, -1],
  stream: ["XRANGE", "-", "+"],
};

/** The rows of each table, by its name. The database lists its tables, so a new one is never missed. */
export async function allRows({ sql }) {
  const rows = {};
  for (const { name } of await sql.introspection.getTables())
    rows[name] = await sql.selectFrom(name).selectAll().execute();
  return rows;
}

/** By type, since DUMP compresses and would hide what is there. */
async function redisValues(redis) {
  const values = [];
  for (const key of await redis.keys("*")) {
    const [name, ...rest] = REDIS_READERS[await redis.type(key)] ?? ["EXISTS"];
    values.push(key, await redis.callBuffer(name, key, ...rest));
  }
  return values;
}

function unzipped(bytes) {
  try {
    return [unzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH })];
  } catch {
    return [];
  }
}

/** A value as text, and what it says once base64 and compression are undone, as neither keeps a secret. */
function readings(value) {
  if (value === null) return [];
  if (typeof value === "object" && !(value instanceof Uint8Array)) return Object.values(value).flatMap(readings);
  const bytes = Buffer.from(value instanceof Uint8Array ? value : String(value));
  const decoded = (bytes.toString().match(/[\w+/-]{16,}/g) ?? []).map((run) => Buffer.from(run, "base64"));
  return [bytes, ...decoded].flatMap((each) => [each, ...unzipped(each)]).map(String);
}

/** Every value in every table and in Redis, as one text to search for what must not be stored in clear. */
export async function everythingStored({ database, redis }) {
  return readings([await allRows(database), await redisValues(redis)]).join("\n");
}

/** `key` is a `subjectKey`, or `ID:repository`. It is new at each write, and undefined if there is no such record. */
export async function stampOf({ database }, key) {
  return (await database.sql.selectFrom("records").select("stamp").where("key", "=", key).executeTakeFirst())?.stamp;
}

/** The ids of the blobs of a kind, such as `bundle`, that the database has a row for. */
export async function blobIds({ database }, kind) {
  return (await database.sql.selectFrom("blobs").select("id").where("kind", "=", kind).execute()).map(({ id }) => id);
}
