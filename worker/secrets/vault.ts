import { z } from "zod";
import type { Environment } from "../../src/config/environment/environment.ts";
import type { Lookup } from "./lookup.ts";
import { endLease, type VaultToken, Lease, type RunLeases } from "./vault-leases.ts";
import { askVault, parseReply, type Reply } from "./vault-request.ts";
import { vaultServer, type VaultServer, vaultSignIn } from "./vault-settings.ts";

export type VaultEntry = { fields: Record<string, unknown>; leased: boolean } | { fault: string };
/** `issued` is false for the operator's own token, which Planlock must not revoke. */
type Session = (VaultToken & { issued: boolean; expiresAt: number }) | { fault: string };
/** `shared` is whether the token is the one that the worker signed in for, for all its runs. */
type Read = { reply: Reply; holder: VaultToken; shared: boolean } | { fault: string };

const Fields = z.record(z.string(), z.unknown());
const Versioned = z.object({ data: Fields, metadata: z.object({ version: z.int(), created_time: z.string() }) });
const Entry = z.object({ data: z.union([Versioned.transform(({ data }) => data), Fields]) });
export const SignedIn = z.object({
  auth: z.object({ client_token: z.string().regex(/^[!-~]+$/), lease_duration: z.number() }),
});

/** Reads secrets by API path. The shape of a reply tells KV 1 and KV 2 apart, so a policy needs only `read`. */
export class Vault {
  readonly #environment: Environment;
  /** Shared by concurrent runs, so no run's signal may abort it. */
  #signingIn: Promise<Session> | undefined;
  #session: Exclude<Session, { fault: string }> | undefined;
  /** The paths that have given a lease. */
  readonly #leased = new Set<string>();

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  async read(path: string, leases: RunLeases, signal: AbortSignal): Promise<VaultEntry> {
    const server = vaultServer(this.#environment);
    if ("fault" in server) return server;
    signal.throwIfAborted();
    const read = this.#leased.has(path)
      ? await this.#readForRun(server, path, leases, signal)
      : await this.#readShared(server, path, signal);
    if ("fault" in read) return read;
    const lease = parseReply(Lease, read.reply.text);
    if (lease !== undefined && read.shared) {
      // A lease ends with its token, and the shared token may expire soon. So read again with a token of the run's own.
      this.#leased.add(path);
      await endLease(read.holder, lease);
      return this.read(path, leases, signal);
    }
    if (lease !== undefined) leases.keep(read.holder, lease);
    return entryOf(read.reply, lease !== undefined);
  }

  async #readShared(server: VaultServer, path: string, signal: AbortSignal): Promise<Read> {
    const kept = this.#session;
    if (kept !== undefined && Date.now() < kept.expiresAt) {
      const reply = await askVault(server, path, kept, signal);
      // Vault answers a revoked token as it does a forbidden path. Only a new token tells which it was.
      if (reply.status !== 403) return { reply, holder: kept, shared: true };
      if (this.#session === kept) this.#session = undefined;
    }
    const session = await (this.#signingIn ??= this.#signIn(server).finally(() => (this.#signingIn = undefined)));
    if ("fault" in session) return session;
    if (session.issued) this.#session = session;
    return { reply: await askVault(server, path, session, signal), holder: session, shared: session.issued };
  }

  async #readForRun(server: VaultServer, path: string, leases: RunLeases, signal: AbortSignal): Promise<Read> {
    let holder = leases.own;
    if (holder === undefined) {
      const session = await this.#signIn(server);
      if ("fault" in session) return session;
      if (session.issued) leases.adopt(session);
      holder = session;
    }
    return { reply: await askVault(server, path, holder, signal), holder, shared: false };
  }

  async #signIn(server: VaultServer): Promise<Session> {
    const signIn = await vaultSignIn(this.#environment);
    if ("fault" in signIn) return signIn;
    if ("token" in signIn) return { server, token: signIn.token, issued: false, expiresAt: Infinity };
    const asked = Date.now();
    const reply = await askVault(server, `auth/${signIn.mount}/login`, signIn);
    const auth = reply.status === 200 ? parseReply(SignedIn, reply.text)?.auth : undefined;
    if (auth === undefined) return redirected(reply) ?? { fault: "is in Vault, which refused this worker's sign-in" };
    // A token is given up after nine tenths of its lease. A lease of 0 never ends.
    const expiresAt = asked + (auth.lease_duration * 900 || Infinity);
    return { server, token: auth.client_token, issued: true, expiresAt };
  }
}

/** A field that is not text is given as JSON, which a variable of a list, map or number type accepts. */
export function fieldOf(entry: VaultEntry, field: string): Lookup {
  if ("fault" in entry) return entry;
  const value = Object.hasOwn(entry.fields, field) ? entry.fields[field] : null;
  if (value === null) return { fault: "names a field that its entry in Vault does not have" };
  return { value: typeof value === "string" ? value : JSON.stringify(value) };
}

function entryOf(reply: Reply, leased: boolean): VaultEntry {
  const fields = reply.status === 200 ? parseReply(Entry, reply.text)?.data : undefined;
  if (fields !== undefined) return { fields, leased };
  if (reply.status === 403) return { fault: "is in Vault, which does not let this worker's token read it" };
  if (reply.status === 404) return { fault: "is not in Vault (in KV 2, a path has `data/` after its mount)" };
  return redirected(reply) ?? { fault: `is in Vault, whose answer (status ${reply.status}) is not a secret` };
}

function redirected({ status }: Reply): { fault: string } | undefined {
  if (status < 300 || status >= 400) return undefined;
  return { fault: "is in Vault, which redirects; `VAULT_ADDR` must be the active node or a load balancer" };
}
