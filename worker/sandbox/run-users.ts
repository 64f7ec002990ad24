import { readFileSync } from "node:fs";
import { endProcessesOf, quietly } from "../engines/processes.ts";
import { SHARED_DISK, SHARED_MEMORY } from "../limits/named-files.ts";
import { hasDirectory, leaseUid, madeInTmp, type UidLease } from "../run-directory/uids.ts";
import type { UidFirewall, UidRules } from "./uid-firewall.ts";
import { UserAccess } from "./user-access.ts";

/** After this a uid goes to no further run, so what was checked or loaded for it is never old. */
const LIFETIME_MS = 60_000;

/** A leased uid, with its network limit. */
export interface RunUser {
  lease: UidLease;
  rules: UidRules | undefined;
  access: UserAccess;
  expiresAt: number;
}

/** The kernel's lists of what outlives a process: System V objects, and keys. */
const KERNEL_OBJECTS = ["/proc/sysvipc/shm", "/proc/sysvipc/msg", "/proc/sysvipc/sem", "/proc/key-users"];

/** Another run with this uid could read it, however private it is. */
function hasLeftSomething(uid: number): boolean {
  const mention = new RegExp(`\\b${uid}\\b`);
  return (
    hasDirectory(uid) ||
    [...SHARED_DISK, ...SHARED_MEMORY, "/dev/mqueue"].some((directory) => madeInTmp(directory).has(uid)) ||
    KERNEL_OBJECTS.some((list) => mention.test(quietly(() => readFileSync(list, "utf8")) ?? ""))
  );
}

/**
 * Leasing a uid and loading its rules takes longer than the sandbox may add to a run. So a uid that has left nothing
 * behind serves the worker's next run too. Two runs never have one at a time.
 */
export class RunUsers {
  readonly #firewall: UidFirewall | undefined;
  readonly #closed: AbortSignal | undefined;
  readonly #idle = new Map<RunUser, NodeJS.Timeout>();

  constructor(firewall: UidFirewall | undefined, closed: AbortSignal | undefined) {
    this.#firewall = firewall;
    this.#closed = closed;
    closed?.addEventListener("abort", () => {
      for (const user of this.#idle.keys()) this.#retireIdle(user);
    });
  }

  async take(): Promise<RunUser> {
    const [idle] = this.#idle.keys();
    if (idle !== undefined) return this.#wake(idle);
    const lease = await leaseUid();
    const rules = this.#firewall?.guard(lease.uid);
    // Begun now, so that the first command need not wait. That one meets any failure again.
    rules?.update().catch(() => {});
    return { lease, rules, access: new UserAccess(lease.uid), expiresAt: performance.now() + LIFETIME_MS };
  }

  /** Once for each `take`. */
  async giveBack(user: RunUser): Promise<void> {
    const { uid } = user.lease;
    const isEmpty = endProcessesOf(uid);
    const leftMs = user.expiresAt - performance.now();
    if (!isEmpty || leftMs <= 0 || this.#closed?.aborted || hasLeftSomething(uid)) return this.#retire(user, isEmpty);
    this.#idle.set(user, setTimeout(() => this.#retireIdle(user), leftMs).unref());
  }

  #wake(user: RunUser): RunUser {
    clearTimeout(this.#idle.get(user));
    this.#idle.delete(user);
    return user;
  }

  #retireIdle(user: RunUser): void {
    this.#retire(this.#wake(user), true).catch(() => {});
  }

  /** A process that cannot be ended keeps its limit. */
  async #retire({ lease, rules }: RunUser, isEmpty: boolean): Promise<void> {
    await rules?.stop();
    if (isEmpty) await rules?.remove();
    await lease.release();
  }
}
