import { statusOf } from "../engines/processes.ts";

const CAP_SYS_PTRACE = 19n;
const [, held = "0"] = /\nCapEff:\s+(\w+)/.exec(statusOf("self")) ?? [];
const readsAnyProcess = ((BigInt(`0x${held}`) >> CAP_SYS_PTRACE) & 1n) === 1n;

/**
 * Root in an ordinary container may not see another user's memory maps and open files, but may become that user for a
 * moment. Its real uid stays root, so the run can neither signal nor trace it meanwhile. `read` must be synchronous.
 */
export function asRunUser<T>(uid: number | undefined, read: () => T): T {
  if (uid === undefined || readsAnyProcess) return read();
  try {
    process.setegid?.(uid);
    process.seteuid?.(uid);
    return read();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(process.getgid?.() ?? 0);
  }
}
