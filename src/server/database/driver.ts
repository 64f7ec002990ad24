import { CompiledQuery, type DatabaseConnection, type Driver, type QueryResult } from "kysely";

/** One caller's use of a connection, until it is released. */
export interface Connection {
  query<Row>(text: string, parameters: readonly unknown[]): Promise<{ rows: Row[]; changed: number }>;
  release(): void;
}

export interface Connections {
  /** The statement that begins a transaction. */
  begin: string;
  borrow(): Promise<Connection>;
}

/** PostgreSQL refuses NUL in text, and SQLite cuts the text there. It becomes U+FFFD, as a lone surrogate does. */
function storable(parameter: unknown): unknown {
  return typeof parameter === "string" ? parameter.replaceAll("\0", "\uFFFD") : parameter;
}

class Borrowed implements DatabaseConnection {
  readonly connection: Connection;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    const { rows, changed } = await this.connection.query<Row>(sql, parameters.map(storable));
    return { rows, numAffectedRows: BigInt(changed) };
  }

  streamQuery(): never {
    throw new Error("Read in pages: a stream would keep the embedded database from all other work.");
  }
}

/** Kysely's own drivers reuse a PostgreSQL connection that has failed, and take SQLite's write lock too late. */
export function driverOf(connections: Connections): Driver {
  const run = (text: string) => async (connection: DatabaseConnection) => {
    await connection.executeQuery(CompiledQuery.raw(text));
  };
  return {
    init: async () => {},
    acquireConnection: async () => new Borrowed(await connections.borrow()),
    releaseConnection: async (borrowed: Borrowed) => borrowed.connection.release(),
    beginTransaction: run(connections.begin),
    commitTransaction: run("commit"),
    rollbackTransaction: run("rollback"),
    // Its engine closes the connections.
    destroy: async () => {},
  };
}
