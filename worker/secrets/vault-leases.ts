import { z } from "zod";
import { MAX_DELAY_MS, pause } from "../waiting.ts";
import { askVault, parseReply, type Reply } from "./vault-request.ts";
import type { VaultServer } from "./vault-settings.ts";

/** A KV 1 entry has a `lease_duration` too, but no id. */
export const Lease = z.object({ lease_id: z.string().min(1), lease_duration: z.number(), renewable: z.boolean() });
export type Lease = z.infer<typeof Lease>;

const RenewedToken = z.object({ auth: z.object({ lease_duration: z.number() }) });
const MIN_PAUSE_MS = 200;

export interface VaultToken {
  server: VaultServer;
  token: string;
}

const post = ({ server, token }: VaultToken, path: string, body: object, signal?: AbortSignal): Promise<Reply> =>
  askVault(server, path, { token, body }, signal);

/**
 * Vault's default policy lets a token renew a lease and not revoke it. Renewing it for one second comes to the same.
 */
export async function endLease(holder: VaultToken, { lease_id }: Lease): Promise<boolean> {
  if ((await post(holder, "sys/leases/revoke", { lease_id })).status < 300) return true;
  return (await post(holder, "sys/leases/renew", { lease_id, increment: 1 })).status < 300;
}

/**
 * Keeps one run's leased secrets alive until it is over, and the tokens that read them, as a lease ends with its token.
 */
export class RunLeases {
  readonly #note: (text: string) => void;
  readonly #over = new AbortController();
  readonly #tokens = new Set<string>();
  readonly #endings: (() => Promise<boolean>)[] = [];
  /** The token that this run signed in for, which no other run uses. */
  own: VaultToken | undefined;

  constructor(note: (text: string) => void) {
    this.#note = note;
  }

  adopt(holder: VaultToken): void {
    this.own = holder;
    this.revokeAtEnd(holder);
  }

  /** Revoking the token revokes what it has read, even a lease whose reply never arrived. */
  revokeAtEnd(holder: VaultToken): void {
    this.#endings.push(async () => (await post(holder, "auth/token/revoke-self", {})).status < 300);
  }

  keep(holder: VaultToken, lease: Lease): void {
    const { signal } = this.#over;
    if (holder !== this.own) this.#endings.push(() => endLease(holder, lease));
    if (lease.renewable) {
      void this.#renew("A leased secret", lease.lease_duration, async () => {
        const body = { lease_id: lease.lease_id, increment: lease.lease_duration };
        return parseReply(Lease, (await post(holder, "sys/leases/renew", body, signal)).text)?.lease_duration;
      });
    }
    this.keepToken(holder, "The token that read a leased secret");
  }

  keepToken(holder: VaultToken, what: string): void {
    if (this.#tokens.has(holder.token)) return;
    this.#tokens.add(holder.token);
    void this.#renew(what, undefined, async () => {
      const reply = await post(holder, "auth/token/renew-self", {}, this.#over.signal);
      return parseReply(RenewedToken, reply.text)?.auth.lease_duration;
    });
  }

  /** Never rejects. What Vault did not take back expires by itself, since nothing renews it. */
  async release(): Promise<void> {
    this.#over.abort();
    const ended = await Promise.all(this.#endings.splice(0).map((end) => end().catch(() => false)));
    if (ended.includes(false)) this.#note("Vault did not revoke a leased secret, which now lasts until it expires.");
  }

  /**
   * Renews after each third of the time that is left, so an outage that is shorter than the rest costs nothing. Without
   * `seconds` it asks at once. `renew` gives the new time in seconds, or undefined when Vault refuses.
   */
  async #renew(what: string, seconds: number | undefined, renew: () => Promise<number | undefined>): Promise<void> {
    const { signal } = this.#over;
    let endsAt = seconds === undefined ? undefined : Date.now() + seconds * 1000;
    for (let isFirst = true; ; isFirst = false) {
      const waitMs = endsAt === undefined ? (isFirst ? 0 : 1000) : Math.max(MIN_PAUSE_MS, (endsAt - Date.now()) / 3);
      await pause(Math.min(waitMs, MAX_DELAY_MS), signal);
      const asked = Date.now();
      const left = signal.aborted ? undefined : await renew().catch(() => null);
      if (signal.aborted) return;
      if (left === null) continue;
      if (left !== undefined && left > 0) endsAt = asked + left * 1000;
      // A token that is refused from the start never expires, or is kept alive by whoever issued it.
      else if (endsAt === undefined) return;
      else return this.#note(`${what} cannot be renewed any more. Check its \`max_ttl\` and the policy in Vault.`);
    }
  }
}
