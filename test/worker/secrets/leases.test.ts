import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { beforeAll, expect, test, vi } from "vitest";
import { startPrivateRedis } from "../../../src/toolchain/private-redis.ts";
import { createApplyGate } from "../../support/repository.mjs";
import { eventually, HTTP_BACKEND, startBench } from "../support/bench.ts";
import { worker } from "./resolve.ts";
import { startVault } from "./vault-server.ts";

/** Vault's database engine makes a user in a real Redis for each lease, and removes it when the lease ends. */

const TTL_SECONDS = 4;
const outliveTheLease = () => sleep(1.5 * TTL_SECONDS * 1000);
const REFS = { user: "vault:database/creds/app#username", password: "vault:database/creds/app#password" };
let vault, database;

const users = async () => (await database.acl("USERS")).filter((name) => name !== "default");
const noUserIsLeft = () => eventually(async () => expect(await users()).toEqual([]));

beforeAll(async () => {
  const directory = await mkdtemp(join(tmpdir(), "leases-test-"));
  const server = await startPrivateRedis({ directory });
  database = new Redis(server.url);
  vault = await startVault();
  await vault.admin("sys/mounts/database", { type: "database" });
  await vault.admin("database/config/redis", {
    plugin_name: "redis-database-plugin",
    host: "127.0.0.1",
    port: server.port,
    username: "default",
    password: new URL(server.url).password,
    allowed_roles: "*",
  });
  const role = { db_name: "redis", creation_statements: ['["+ping"]'], default_ttl: TTL_SECONDS };
  await vault.admin("database/roles/app", role);
  await vault.admin("database/roles/capped", { ...role, max_ttl: TTL_SECONDS });
  await vault.admin("database/roles/long", { ...role, default_ttl: "1h" });
  await vault.admin("sys/policies/acl/reader", { policy: 'path "database/creds/*" { capabilities = ["read"] }' });
  return async () => {
    database.disconnect();
    await vault.stop();
    await server.stop();
    await rm(directory, { recursive: true });
  };
});

test("a leased secret outlives its own time and its token's while an apply runs, and ends with the run", async () => {
  const signIn = await vault.appRole("approle", { token_ttl: TTL_SECONDS });
  for (const [name, value] of Object.entries(signIn)) vi.stubEnv(name, value);
  const bench = await startBench();
  await bench.configure({ secrets: { user: { ref: REFS.user, repos: ["acme/*"] } } });
  await bench.worker();
  const applyGate = await createApplyGate("slow");
  const stack = await bench.stack({ "app/main.tf": HTTP_BACKEND + applyGate.code }, { env: { DB_USER: "user" } });
  const job = await bench.planned(stack);
  await noUserIsLeft();

  const applying = bench.run(job);
  await applyGate.entered();
  const during = await users();
  await outliveTheLease();
  expect([during.length, await users()]).toEqual([1, during]);
  applyGate.open();
  expect(await applying).toMatchObject({ kind: "applied" });
  await noUserIsLeft();

  const main = (more) => `${HTTP_BACKEND}variable "user" {\n${more}\n}\nresource "terraform_data" "other" {}\n`;
  const settings = { secretVars: { user: "user" } };
  const plan = async (more) =>
    bench.run({ kind: "plan", stack: await bench.stack({ "app/main.tf": main(more) }, settings), preview: false });
  expect(await plan("")).toMatchObject({ problems: [{ remedy: expect.stringContaining("ephemeral = true") }] });
  expect(await plan("ephemeral = true")).toMatchObject({ kind: "planned" });
  await noUserIsLeft();
});

test("each run has a lease of its own, which is revoked long before it would expire", async () => {
  const signIn = { ...(await vault.appRole("runs")), VAULT_AUTH_MOUNT: "runs" };
  const { run } = worker({ user: "vault:database/creds/long#username" }, signIn);
  const [first, second] = [run(), run()];
  const names = [await first.read("user"), await second.read("user")].map((name) => name.toLowerCase());
  const only = (wanted) =>
    eventually(async () => expect((await users()).map((name) => name.toLowerCase()).toSorted()).toEqual(wanted));
  await only(names.toSorted());
  await first.release();
  await only([names[1]]);
  await second.release();
  await noUserIsLeft();
});

test("under the operator's own token the lease is kept and ended too, and the token is not revoked", async () => {
  const { auth } = await vault.admin("auth/token/create", { policies: ["reader"], ttl: TTL_SECONDS });
  const environment = { VAULT_ADDR: vault.VAULT_ADDR, VAULT_TOKEN: auth.client_token };
  const { run } = worker({ ...REFS, long: "vault:database/creds/long#username" }, environment);
  const [first, second] = [run(), run()];
  const { environment: given } = (await first.resolve({ env: { USER: "user", PASSWORD: "password" } })).value;
  await second.read("long");
  await second.release();
  await outliveTheLease();
  expect(await users()).toEqual([given.USER]);
  const client = database.duplicate({ username: given.USER, password: given.PASSWORD, enableReadyCheck: false });
  expect(await client.ping().finally(() => client.disconnect())).toBe("PONG");
  await first.release();
  await noUserIsLeft();
  expect([...first.log, ...second.log]).toEqual([]);
});

test("the run's log says when a lease has reached its `max_ttl`", async () => {
  const environment = { VAULT_ADDR: vault.VAULT_ADDR, VAULT_TOKEN: "root" };
  const run = worker({ user: "vault:database/creds/capped#username" }, environment).run();
  await run.read("user");
  await eventually(() => expect(run.log).toEqual([expect.stringContaining("cannot be renewed any more")]));
  await run.release();
});
