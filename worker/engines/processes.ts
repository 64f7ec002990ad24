import { readdirSync, readFileSync } from "node:fs";

/** For an action that fails when the process that it concerns has ended, or the system has no /proc. */
export function quietly<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

export function killGroup(pid: number | undefined): void {
  if (pid !== undefined) quietly(() => process.kill(-pid, "SIGKILL"));
}

export function statusOf(pid: number | string): string {
  return quietly(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "";
}

/**
 * Kills each process of a run's user, and says whether none is left. It stops only at a listing that holds nothing
 * new, since a process that ended before it was looked at may have left a child.
 */
export function endProcessesOf(uid: number): boolean {
  const harmless = new Set<string>();
  for (const deadline = Date.now() + 20_000; Date.now() < deadline;) {
    let foundNothingNew = true;
    for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name) && !harmless.has(name))) {
      try {
        const status = readFileSync(`/proc/${pid}/status`, "utf8");
        const isTheRuns = /^Uid:\s+(\d+)/m.exec(status)?.[1] === String(uid);
        if (!isTheRuns || (/^State:\s+Z/m.test(status) && /^Threads:\s+1$/m.test(status))) harmless.add(pid);
        else process.kill(Number(pid), "SIGKILL");
        foundNothingNew &&= !isTheRuns;
      } catch {
        foundNothingNew = false;
      }
    }
    if (foundNothingNew) return true;
  }
  return false;
}
