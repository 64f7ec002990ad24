import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { vi } from "vitest";
import { freePort } from "../../../src/toolchain/redis-probes.ts";

/** The real Vault, in development mode. An AppRole gets the policy `reader`, which the test writes. */
export async function startVault(port?: number) {
  const address = `127.0.0.1:${port ?? (await freePort())}`;
  const VAULT_ADDR = `http://${address}`;

  async function admin(path: string, body?: object) {
    const request = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${VAULT_ADDR}/v1/${path}`, { ...request, headers: { "X-Vault-Token": "root" } });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path}: ${text}`);
    return JSON.parse(text || "{}");
  }

  async function appRole(mount: string, role: object = {}) {
    await admin(`sys/auth/${mount}`, { type: "approle" });
    await admin(`auth/${mount}/role/worker`, { token_policies: ["reader"], ...role });
    return {
      VAULT_ADDR,
      VAULT_ROLE_ID: (await admin(`auth/${mount}/role/worker/role-id`)).data.role_id,
      VAULT_SECRET_ID: (await admin(`auth/${mount}/role/worker/secret-id`, {})).data.secret_id,
    };
  }

  const home = await mkdtemp(join(tmpdir(), "vault-test-"));
  const flags = ["-dev", "-dev-no-store-token", "-dev-root-token-id=root", `-dev-listen-address=${address}`];
  const env = { PATH: process.env.PATH, HOME: home, DBUS_SESSION_BUS_ADDRESS: "disabled:" };
  const server = execa("vault", ["server", ...flags], { env, extendEnv: false, reject: false });
  const stop = async () => {
    server.kill("SIGKILL");
    await server;
    await rm(home, { recursive: true });
  };
  try {
    await vi.waitFor(() => admin("secret/data/ready", { data: {} }), { timeout: 90_000, interval: 200 });
  } catch (error) {
    await stop();
    throw error;
  }
  return { VAULT_ADDR, admin, appRole, stop };
}
