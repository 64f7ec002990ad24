import { z } from "zod";
import type { Environment } from "../../src/config/environment.ts";
import { parseExactJson } from "../drivers/exact-json.ts";
import type { Lookup } from "./lookup.ts";
import { askVault, type Reply } from "./vault-request.ts";
import { vaultServer, type VaultServer, vaultSignIn } from "./vault-settings.ts";

export type VaultEntry = { fields: Record<string, unknown> } | { fault: string };
type Session = { token: string; expiresAt: number } | { fault: string };

const Fields = z.record(z.string(), z.unknown());
const Versioned = z.object({ data: Fields, metadata: z.object({ version: z.int(), created_time: z.string() }) });
const Entry = z.object({ data: z.union([Versioned.transform(({ data }) => data), Fields]) });
const SignedIn = z.object({
  auth: z.object({ client_token: z.string().regex(/^[!-~]+$/), lease_duration: z.number() }),
});

/** Reads KV 1 and KV 2 by API path. The shape of a reply tells them apart, so a policy needs only `read`. */
export class Vault {
  readonly #environment: Environment;
  /** Shared by concurrent runs, so no run's signal may abort it. */
  #signingIn: Promise<Session> | undefined;
  #session: { token: string; expiresAt: number } | undefined;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  async read(path: string, signal: AbortSignal): Promise<VaultEntry> {
    const server = vaultServer(this.#environment);
    if ("fault" in server) return server;
    signal.throwIfAborted();
    const kept = this.#session;
    if (kept !== undefined && Date.now() < kept.expiresAt) {
      const reply = await askVault(server, path, kept, signal);
      // Vault answers a revoked token as it does a forbidden path. Only a new token tells which it was.
      if (reply.status !== 403) return entryOf(reply);
      if (this.#session === kept) this.#session = undefined;
    }
    const session = await (this.#signingIn ??= this.#signIn(server).finally(() => (this.#signingIn = undefined)));
    return "fault" in session ? session : entryOf(await askVault(server, path, session, signal));
  }

  async #signIn(server: VaultServer): Promise<Session> {
    const signIn = await vaultSignIn(this.#environment);
    if ("fault" in signIn) return signIn;
    if ("token" in signIn) return { token: signIn.token, expiresAt: Infinity };
    const asked = Date.now();
    const reply = await askVault(server, `auth/${signIn.mount}/login`, signIn);
    const auth = reply.status === 200 ? parse(SignedIn, reply.text)?.auth : undefined;
    if (auth === undefined) return redirected(reply) ?? { fault: "is in Vault, which refused this worker's sign-in" };
    // A token is given up after nine tenths of its lease. A lease of 0 never ends.
    this.#session = { token: auth.client_token, expiresAt: asked + (auth.lease_duration * 900 || Infinity) };
    return this.#session;
  }
}

/** A field that is not text is given as JSON, which a variable of a list, map or number type accepts. */
export function fieldOf(entry: VaultEntry, field: string): Lookup {
  if ("fault" in entry) return entry;
  const value = Object.hasOwn(entry.fields, field) ? entry.fields[field] : null;
  if (value === null) return { fault: "names a field that its entry in Vault does not have" };
  return { value: typeof value === "string" ? value : JSON.stringify(value) };
}

function entryOf(reply: Reply): VaultEntry {
  const fields = reply.status === 200 ? parse(Entry, reply.text)?.data : undefined;
  if (fields !== undefined) return { fields };
  if (reply.status === 403) return { fault: "is in Vault, which does not let this worker's token read it" };
  if (reply.status === 404) return { fault: "is not in Vault (in KV 2, a path has `data/` after its mount)" };
  return redirected(reply) ?? { fault: `is in Vault, whose answer (status ${reply.status}) is not a secret` };
}

function redirected({ status }: Reply): { fault: string } | undefined {
  if (status < 300 || status >= 400) return undefined;
  return { fault: "is in Vault, which redirects; `VAULT_ADDR` must be the active node or a load balancer" };
}

/** A parser's error would quote the text. */
function parse<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(parseExactJson(text, (digits) => digits));
  } catch {
    return undefined;
  }
}
