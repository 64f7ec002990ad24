import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { z } from "zod";
import type { PostgresAddress, TlsSettings } from "../../config/environment/postgres-address.ts";

/** `pg` gives this error no code. */
const NoTls = z.object({ message: z.literal("The server does not support SSL connections") });
/** `pg_hba.conf` has no line for this kind of connection. */
const NotAdmitted = z.object({ code: z.literal("28000") });
const BadHandshake = z.object({ code: z.string().regex(/^ERR_(SSL|TLS)_|CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/) });

function isTlsFailure(error: unknown): boolean {
  return NoTls.safeParse(error).success || BadHandshake.safeParse(error).success;
}

class NoPassword extends Error {}

function noPassword(): never {
  throw new NoPassword("it asks for a password, and none is given");
}

/** For a connection that this side gave up, and that therefore has no error code of PostgreSQL's. */
export function handshakeFault(error: unknown): "tls" | "login" | undefined {
  if (error instanceof NoPassword) return "login";
  return isTlsFailure(error) ? "tls" : undefined;
}

/** `pg` leaves open a connection whose login it gives up, so repeated tries would take all of PostgreSQL's. */
class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on("error", () => this.connection.stream.destroy());
  }
}

/** What each `sslmode` tries, in order. `pg` by itself takes every mode with TLS for `verify-full`. */
function attemptsOf({ mode, pem }: TlsSettings): [ConnectionOptions | false, (ConnectionOptions | false)?] {
  const unverified = { ...pem, rejectUnauthorized: false };
  switch (mode) {
    case "disable":
      return [false];
    case "allow":
      return [false, unverified];
    case "prefer":
      return [unverified, false];
    case "require":
      return [unverified];
    case "verify-ca":
      return [{ ...pem, rejectUnauthorized: true, checkServerIdentity: () => undefined }];
    case "verify-full":
      return [{ ...pem, rejectUnauthorized: true }];
  }
}

export interface PostgresPool {
  pool: pg.Pool;
  /** In place of `pool.connect`. */
  connect(): Promise<pg.PoolClient>;
}

/** A pool that reaches the address as libpq would. Of a mode's two attempts, the one that last worked comes first. */
export function openPool(address: PostgresAddress, config: pg.PoolConfig): PostgresPool {
  const { host, port, user, password, database, options, applicationName, tls } = address;
  const [first, second] = attemptsOf(tls);
  const pool = new pg.Pool({
    Client,
    host,
    port,
    user,
    password: password ?? noPassword,
    database,
    options,
    application_name: applicationName,
    ssl: first,
    enableChannelBinding: tls.channelBinding,
    ...config,
  });
  async function connect(): Promise<pg.PoolClient> {
    const tried = pool.options.ssl;
    try {
      return await pool.connect();
    } catch (error) {
      if (second === undefined || !(isTlsFailure(error) || NotAdmitted.safeParse(error).success)) throw error;
      pool.options.ssl = tried === first ? second : first;
      return pool.connect().catch((again: unknown) => {
        if (!isTlsFailure(again) && !NotAdmitted.safeParse(again).success) throw again;
        pool.options.ssl = tried;
        throw NoTls.safeParse(error).success ? again : error;
      });
    }
  }
  return { pool, connect };
}
