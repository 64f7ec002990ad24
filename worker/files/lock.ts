import { check, lock } from "proper-lockfile";
import { errorCode } from "../faults.ts";

/** Never rejects. */
export type Unlock = () => Promise<void>;

/**
 * Locks `path`, which need not exist, among all processes. Undefined when another holds it. A holder keeps touching its
 * lock, so one that is `staleMs` old is a dead process's, and is taken over. A holder that only stalled is not told:
 * use it where the work is safe to do twice.
 */
export async function tryLock(path: string, staleMs: number): Promise<Unlock | undefined> {
  try {
    const update = Math.min(staleMs / 2, 30_000);
    const release = await lock(path, { realpath: false, stale: staleMs, update, onCompromised: () => {} });
    return () => release().catch(() => {});
  } catch (error) {
    if (errorCode(error) === "ELOCKED") return undefined;
    throw error;
  }
}

export function isLocked(path: string, staleMs: number): Promise<boolean> {
  return check(path, { realpath: false, stale: staleMs });
}
