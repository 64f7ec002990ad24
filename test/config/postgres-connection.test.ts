import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { sql } from "kysely";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../support/databases.mjs";
import { query, startPostgres } from "../support/postgres.mjs";
import { issueCertificates } from "../support/walled-network.ts";

/** Roles, by what `pg_hba.conf` asks of them. */
const HBA = `local all all scram-sha-256
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
hostssl all encrypted 127.0.0.1/32 scram-sha-256
hostnossl all plain 127.0.0.1/32 scram-sha-256
host all planlock,anyhow 127.0.0.1/32 scram-sha-256
`;
const PASSWORD = "canary/@#?:100% ä";

let [directory, other] = ["", ""];
let cluster;

beforeAll(async () => {
  [directory, other] = [await mkdtemp(join(tmpdir(), "planlock-tls-")), await mkdtemp(join(tmpdir(), "planlock-tls-"))];
  await Promise.all([directory, other].map((each) => issueCertificates(each, ["localhost"])));
  await writeFile(join(directory, "hba.conf"), HBA);
  const settings = {
    ssl: "on",
    ssl_cert_file: join(directory, "site.pem"),
    ssl_key_file: join(directory, "site.key"),
    ssl_ca_file: join(directory, "ca.pem"),
    hba_file: join(directory, "hba.conf"),
    unix_socket_directories: directory,
  };
  cluster = await startPostgres({ settings });
  for (const role of ["certified", "encrypted", "plain", "anyhow"])
    await query(cluster.url, `create role ${role} login password '${PASSWORD}'`);
});

afterAll(async () => {
  await cluster?.stop();
  for (const each of [directory, other]) await rm(each, { recursive: true, force: true });
});

/** How three connections that were opened at once came about, or else why they failed. */
async function reach(url: string): Promise<string> {
  const database = await connect(url);
  const ask = sql<{ ssl: boolean }>`select ssl from pg_stat_ssl where pid = pg_backend_pid()`;
  const once = () =>
    ask.execute(database.sql).then(
      ({ rows }) => (rows[0].ssl ? "encrypted" : "plain"),
      (error) => `${error.kind}: ${error.message}`,
    );
  const results = await Promise.all([once(), once(), once()]).finally(() => database.close());
  expect(database.engine.location + results.join()).not.toContain("canary");
  return [...new Set(results)].join(" | ");
}

test.each([
  ["anyhow", "127.0.0.1", "", /^encrypted$/],
  ["plain", "127.0.0.1", "sslmode=prefer", /^plain$/],
  ["anyhow", "127.0.0.1", "sslmode=allow", /^plain$/],
  ["encrypted", "127.0.0.1", "sslmode=allow", /^encrypted$/],
  ["encrypted", "127.0.0.1", "sslmode=disable", /^login: .*no encryption/],
  ["encrypted", "127.0.0.1", "sslmode=require", /^encrypted$/],
  ["plain", "127.0.0.1", "sslmode=require", /^login: .*pg_hba/],
  ["anyhow", "127.0.0.1", "sslmode=require&sslrootcert=OTHER/ca.pem", /^tls: .*certificate/],
  ["anyhow", "127.0.0.1", "sslmode=verify-ca&sslrootcert=OWN/ca.pem", /^encrypted$/],
  ["anyhow", "127.0.0.1", "sslmode=verify-ca&sslrootcert=OTHER/ca.pem", /^tls: .*certificate/],
  ["anyhow", "127.0.0.1", "sslmode=verify-full&sslrootcert=OWN/ca.pem", /^tls: .*does not match/],
  ["anyhow", "localhost", "sslmode=verify-full&sslrootcert=OWN/ca.pem", /^encrypted$/],
  ["anyhow", "localhost", "sslmode=verify-full", /^tls: .*certificate.*`sslrootcert`/],
  ["anyhow", "localhost", "channel_binding=require&sslrootcert=OWN/ca.pem", /^encrypted$/],
  ["certified", "127.0.0.1", "sslmode=require", /^login: .*client certificate/],
  ["certified", "127.0.0.1", "sslcert=OWN/site.pem&sslkey=OWN/site.key", /^encrypted$/],
  ["anyhow", "", "host=OWN&sslmode=require", /^plain$/],
  ["anyhow", "127.0.0.1", "password=wrong", /^login: .*password authentication failed/],
  ["anyhow", "127.0.0.1", "dbname=other", /^missing: .*"other"/],
])("%s at %s with %s", async (role, host, parameters, expected) => {
  const filled = parameters.replaceAll("OWN", directory).replaceAll("OTHER", other);
  expect(await reach(`postgresql://${role}:${PASSWORD}@${host}:${cluster.port}/postgres?${filled}`)).toMatch(expected);
});

test("without TLS on the server, only the modes that insist on it fail", async () => {
  const url = process.env.PLANLOCK_TEST_POSTGRES;
  expect(await reach(`${url}?sslmode=prefer`)).toBe("plain");
  expect(await reach(`${url}?sslmode=require`)).toMatch(/^tls: .*does not support SSL/);
});

test("a missing password is named, and each try closes its connection", async () => {
  expect(await reach(`postgres://anyhow@127.0.0.1:${cluster.port}/postgres`)).toMatch(/^login: .*none is given/);
  // PostgreSQL itself waits a minute for a login.
  const titles = async () => (await execa("ps", ["-o", "args=", "--ppid", String(cluster.pid)])).stdout;
  await expect.poll(titles, { timeout: 20_000 }).not.toContain("anyhow");
});
