import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { SignJWT } from "jose";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { SecretsUnreachable } from "../../../worker/secrets/lookup.ts";
import { scratch } from "../support/bench.ts";
import { worker } from "./resolve.ts";
import { startVault } from "./vault-server.ts";

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${z.object({ port: z.int() }).parse(server.address()).port}`;
}

describe("with a real Vault", () => {
  const key = { key: "vault:secret/data/app#key" };
  let VAULT_ADDR = "";

  let admin, appRole;

  beforeAll(async () => {
    const vault = await startVault();
    ({ VAULT_ADDR, admin, appRole } = vault);
    await admin("secret/data/app", { data: { key: "two" } });
    await admin("sys/mounts/old", { type: "kv", options: { version: "1" } });
    await admin("sys/policies/acl/reader", { policy: 'path "secret/data/app" { capabilities = ["read"] }' });
    return vault.stop;
  });

  test("a token reads KV 1 and KV 2, afresh at each run", async () => {
    await admin("old/é%25", { data: { a: 1 }, metadata: "m", port: 5432 });
    await admin("secret/data/rotated", { data: { data: "first" } });
    const { read } = worker(
      {
        map: "vault:old/é%#data",
        port: "vault:/old/é%#port",
        rotated: "vault:secret/data/rotated#data",
        field: "vault:secret/data/app#toString",
        path: "vault:secret/app#key",
      },
      { VAULT_ADDR: `${VAULT_ADDR}/`, VAULT_TOKEN: "root" },
    );
    expect([await read("map"), await read("port"), await read("rotated")]).toEqual(['{"a":1}', "5432", "first"]);
    await admin("secret/data/rotated", { data: { data: "second" } });
    expect(await read("rotated")).toBe("second");
    await admin("secret/delete/rotated", { versions: [2] });
    expect(await read("rotated")).toContain("`rotated` is not in Vault");
    expect(await read("field")).toContain("names a field that");
    expect(await read("path")).toContain("has `data/` after its mount");
  });

  test("a token's file may be replaced", async () => {
    const VAULT_TOKEN_FILE = join(await scratch(), "token");
    const { read } = worker(key, { VAULT_ADDR, VAULT_TOKEN_FILE });
    expect(await read("key")).toContain("`VAULT_TOKEN_FILE` cannot be read");
    await writeFile(VAULT_TOKEN_FILE, "wrong\n");
    expect(await read("key")).toContain("does not let this worker's token read it");
    await writeFile(VAULT_TOKEN_FILE, "root\n");
    expect(await read("key")).toBe("two");
  });

  test("AppRole signs in once for many runs, and again when its token is revoked", async () => {
    const { read } = worker(key, await appRole("approle", { secret_id_num_uses: 2 }));
    const revoke = () => admin("sys/leases/revoke-prefix/auth/approle", {});
    expect([...(await Promise.all([read("key"), read("key"), read("key")])), await read("key")].join()).toBe(
      "two,two,two,two",
    );
    await revoke();
    expect(await read("key")).toBe("two");
    await revoke();
    expect(await read("key")).toBe("The secret `key` is in Vault, which refused this worker's sign-in.");
  });

  test("AppRole signs in again when its token expires, and is held to its policy", async () => {
    const { VAULT_SECRET_ID, ...role } = await appRole("brief", { token_ttl: "3s", token_max_ttl: "3s" });
    const VAULT_SECRET_ID_FILE = join(await scratch(), "id");
    await writeFile(VAULT_SECRET_ID_FILE, `${VAULT_SECRET_ID}\n`);
    const { read } = worker(
      { ...key, other: "vault:old/x#y" },
      { ...role, VAULT_SECRET_ID_FILE, VAULT_AUTH_MOUNT: "auth/brief/" },
    );
    expect(await read("key")).toBe("two");
    await sleep(3100);
    expect(await read("key")).toBe("two");
    expect(await read("other")).toContain("does not let");
  });

  test("Kubernetes signs in with the service account's token", async () => {
    const username = "system:serviceaccount:planlock:worker";
    const account = { namespace: "planlock", serviceaccount: { name: "worker", uid: "1" } };
    const jwt = await new SignJWT({ sub: username, aud: ["vault"], "kubernetes.io": account })
      .setProtectedHeader({ alg: "RS256" })
      .setIssuedAt()
      .setExpirationTime("1h")
      .sign(generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey);
    const reviewed: unknown[] = [];
    const cluster = await serve((request, response) => {
      void json(request).then((review) => {
        reviewed.push(review);
        const status = { authenticated: true, user: { username, uid: "1" }, audiences: ["vault"] };
        return response.setHeader("content-type", "application/json").end(JSON.stringify({ status }));
      });
    });
    await admin("sys/auth/kubernetes", { type: "kubernetes" });
    await admin("auth/kubernetes/config", { kubernetes_host: cluster, disable_local_ca_jwt: true });
    await admin("auth/kubernetes/role/worker", {
      bound_service_account_names: ["worker"],
      bound_service_account_namespaces: ["planlock"],
      audience: "vault",
      token_policies: ["reader"],
    });
    const VAULT_KUBERNETES_TOKEN_FILE = join(await scratch(), "token");
    await writeFile(VAULT_KUBERNETES_TOKEN_FILE, jwt);
    const as = (role: string) => worker(key, { VAULT_ADDR, VAULT_KUBERNETES_ROLE: role, VAULT_KUBERNETES_TOKEN_FILE });
    expect(await as("worker").read("key")).toBe("two");
    expect(reviewed).toMatchObject([{ spec: { token: jwt } }]);
    expect(await as("other").read("key")).toContain("refused this worker's sign-in");
  });
});

describe("with a stand-in", () => {
  const refs = { id: "vault:kv/canary#id", key: "vault:kv/canary#key" };
  const at = (VAULT_ADDR: string, more: object = {}) => worker(refs, { VAULT_ADDR, VAULT_TOKEN: "canary", ...more });

  test("a run asks for a path once, in its namespace, and keeps a long number's digits", async () => {
    const asked: unknown[] = [];
    const address = await serve(({ url, headers }, response) => {
      asked.push([url, headers["x-vault-namespace"]]);
      response.end('{"data": {"id": 12345678901234567890, "key": "k"}}');
    });
    expect(
      await at(`${address}/vault`, { VAULT_NAMESPACE: "a/b" }).resolve({ env: { I: "id", K: "key" } }),
    ).toMatchObject({
      value: { environment: { I: "12345678901234567890", K: "k" } },
    });
    expect(asked).toEqual([["/vault/v1/kv/canary", "a/b"]]);
  });

  test.each([{}, { VAULT_TOKEN: "", VAULT_ROLE_ID: "role" }])("no redirect is followed, with %j", async (signIn) => {
    let followed = 0;
    const location = await serve((_, response) => response.end(String(++followed)));
    const address = await serve((_, response) => response.writeHead(307, { location }).end());
    expect(await at(address, signIn).read("key")).toContain("which redirects");
    expect(followed).toBe(0);
  });

  test.each<[string, RequestListener]>([
    ["status 503", (_, response) => response.writeHead(503).end("canary")],
    ["status 429", (_, response) => response.writeHead(429).end()],
    ["cannot be reached", (request) => request.socket.destroy()],
    ["in time", (_, response) => response.write("{")],
  ])("an outage is for another attempt: %s", async (message, listener) => {
    const { read } = at(await serve(listener), { VAULT_CLIENT_TIMEOUT: message === "in time" ? "1s" : "60" });
    const error = await read("key").catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(SecretsUnreachable);
    expect(JSON.stringify(error)).toContain(message);
    expect(JSON.stringify(error)).not.toMatch(/canary|127\.0/);
  });

  test("a cancelled run stops waiting", async () => {
    const run = new AbortController();
    const { resolve } = at(await serve(() => run.abort(new Error("cancelled"))));
    await expect(resolve({ env: { A: "key" } }, { signal: run.signal })).rejects.toThrow("cancelled");
  });

  test.each([
    [{}, "is not a secret"],
    [{ VAULT_ADDR: "canary:8200" }, "`VAULT_ADDR` is not a plain"],
    [{ VAULT_TOKEN: "" }, "none of `VAULT_TOKEN`"],
    [{ VAULT_TOKEN: "canary\nx" }, "`VAULT_TOKEN` gives no token"],
    [{ VAULT_ROLE_ID: "canary" }, "both `VAULT_TOKEN` and `VAULT_ROLE_ID`"],
    [{ VAULT_CLIENT_TIMEOUT: "canary" }, "`VAULT_CLIENT_TIMEOUT`"],
  ])("a worker with %j says what is wrong", async (more, message) => {
    const said = await at(await serve((_, response) => response.end("<html>canary")), more).read("key");
    expect(said).toContain(message);
    expect(said).not.toContain("canary");
  });
});
