import { chmod, mkdir, readdir, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { execa } from "execa";
import fc from "fast-check";
import { expect, test } from "vitest";
import { databasePaths, findDatabase } from "../../src/config/environment/database-address.ts";
import { DATA_FILE, diskRisk, privateFile } from "../../src/config/environment/embedded-directory.ts";
import { secretRef } from "../../src/config/operator/secret-refs.ts";
import { scratch } from "../toolchain/scratch.ts";

const read = (DATABASE_URL: string, others = {}) => findDatabase({ DATABASE_URL, ...others });
const modeOf = async (path: string) => (await stat(path)).mode & 0o777;

test.each([
  ["postgresql://u:p@db/app", { host: "db", port: 5432, user: "u", password: "p", tls: { mode: "prefer" } }],
  ["postgres://u:p@[::1]:6432/a%20b", { host: "::1", database: "a b", location: "PostgreSQL at [::1]:6432/a b" }],
  ["postgres://me%40corp:p%2F%25@db/app", { user: "me@corp", password: "p/%" }],
  ["postgres://me@corp:p@db/app", { user: "me@corp", password: "p", host: "db" }],
  ["postgres://u:12/a?b=#c@d:100%@db/app?sslmode=require", { password: "12/a?b=#c@d:100%", tls: { mode: "require" } }],
  ["postgres://db:5432/app?user=me@corp&password=a@b", { host: "db", user: "me@corp", password: "a@b" }],
  ["postgres://u@/app?host=/run/postgresql&sslmode=require", { host: "/run/postgresql", tls: { mode: "disable" } }],
  ["postgres://u@%2Frun%2Fpostgresql:5433", { host: "/run/postgresql", port: 5433, database: "u" }],
  ["postgres://db/app?ssl=true&connect_timeout=10", { tls: { mode: "require" } }],
  ["postgres://db/app?sslmode=require&channel_binding=require", { tls: { mode: "verify-full" } }],
  ["postgres://db/app?sslrootcert=system", { tls: { mode: "verify-full", pem: {} } }],
  ["file:records/a%20b", { directory: resolve("records/a%20b") }],
  ["file://./records", { directory: resolve("records") }],
  ["file:/srv/a#b", { directory: "/srv/a#b" }],
  ["file:///srv/a%20b#c/", { directory: "/srv/a b#c" }],
  ["file://localhost/srv/a", { directory: "/srv/a" }],
  ["file:~/records", { directory: join(homedir(), "records") }],
])("%s is understood", (url, expected) => {
  expect(read(url)).toMatchObject({ value: expected });
});

test("libpq's variables fill in what the address leaves out, and no address means the records directory", () => {
  const variables = { PGPASSWORD: "secret", PGSSLMODE: "require", PGUSER: "other" };
  const expected = { user: "u", password: "secret", tls: { mode: "require" } };
  expect(read("postgres://u@db/app", variables)).toMatchObject({ value: expected });
  expect(read(" ", { PLANLOCK_DATA_DIR: "/a %20?b=#" }).value.directory).toBe("/a %20?b=#/database");
});

test("any password arrives whole, encoded or not, and is in nothing that is shown", () => {
  const unit = fc.constantFrom(..."@/?#:&=,[]\\ +'\"ä9x".split(""));
  fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }), fc.boolean(), fc.boolean(), (password, encoded, withQuery) => {
      const written = encoded ? encodeURIComponent(password) : password;
      const { value } = read(`postgres://u:${written}@db/app${withQuery ? "?sslmode=disable" : ""}`);
      expect([value.password, value.location]).toEqual([password, "PostgreSQL at db:5432/app"]);
    }),
    { numRuns: 2000 },
  );
});

test.each([
  ["mysql://u:canary@db/app", "`postgres://USER:PASSWORD@HOST/DATABASE`"],
  ["host=db password=canary", "`postgres://USER:PASSWORD@HOST/DATABASE`"],
  ["postgres://u:canary", "single quotes"],
  ["postgres://u:canary@db:70000/app", "`HOST:PORT`"],
  ["postgres://u:canary@a,b/app", "several hosts"],
  ["postgres://u:canary@db/app?sslmod=require", "the parameter `sslmod`"],
  ["postgres://db/app?password=a&canary", "a parameter"],
  ["postgres://u:canary@db/app?sslmode=on", "`verify-full`"],
  ["postgres://u:canary@db/app?sslmode=verify-ca", "needs `sslrootcert=FILE`"],
  ["postgres://u:canary@db/app?sslrootcert=/nowhere.pem", "/nowhere.pem"],
  ["postgres://u:canary@db/app?sslrootcert=package.json", "must name a PEM file"],
  ["postgres://u:canary@db/app?sslcert=a.pem", "both `sslcert` and `sslkey`"],
  ["file:", "no directory"],
  ["file://records/database", "a host's name"],
  ["file:records?mode=rwc", "no parameters"],
  ["file:$HOME/records", "in full"],
])("%s is refused with its cause", (url, cause) => {
  const { problems } = read(url);
  expect(problems).toEqual([{ summary: "`DATABASE_URL` is not valid.", remedy: expect.stringContaining(cause) }]);
  expect(JSON.stringify(problems)).not.toContain("canary");
});

test.each(["DATABASE_URL", "PGPASSWORD", "POSTGRES_PASSWORD"])("%s can be no stack's secret", (name) => {
  expect(secretRef.safeParse(`env:${name}`).error?.message).toContain("Planlock's own secrets");
});

test("the embedded database is private and hidden, also in a directory that it shares", async () => {
  const shared = await scratch();
  const own = join(shared, "own");
  await mkdir(own, { mode: 0o755 });
  await chmod(shared, 0o755);
  const files = [own, shared].map((directory) => privateFile(directory, DATA_FILE));
  expect(await Promise.all([own, shared, ...files].map(modeOf))).toEqual([0o700, 0o755, 0o600, 0o600]);
  expect(databasePaths({ DATABASE_URL: `file:${own}` })).toEqual([own]);
  const hidden = databasePaths({ DATABASE_URL: `file:${shared}` });
  expect([hidden.includes(shared), hidden.includes(files[1]), hidden.includes(`${files[1]}-wal`)]).toEqual([
    false,
    true,
    true,
  ]);
});

test("a file, a directory that cannot be written and a disk that does not last are named", async () => {
  const directory = await scratch();
  const [file, closed] = [join(directory, "file"), join(directory, "closed")];
  await writeFile(file, "");
  expect(() => privateFile(file, DATA_FILE)).toThrow("that is a file");
  expect(() => privateFile(join(file, "below"), DATA_FILE)).toThrow(`\`${file}\` is a file`);

  await mkdir(closed, { mode: 0o555 });
  await chmod(directory, 0o755);
  const module = new URL("../../dist/src/config/environment/embedded-directory.js", import.meta.url).href;
  const script = `const { privateFile } = await import(${JSON.stringify(module)});
    if (process.getuid() === 0) process.setuid(65534);
    privateFile(process.argv[1], "a");`;
  const asUser = execa(process.execPath, ["--input-type=module", "--eval", script, join(closed, "database")]);
  await expect(asUser).rejects.toThrow(/cannot be kept in .*permission denied.*Give it to the user/);
  expect(await readdir(closed)).toEqual([]);
  if (process.platform === "linux") expect(diskRisk("/dev/shm/not/there")?.kind).toBe("temporary");
});
