import { readdirSync, readFileSync } from "node:fs";

/**
 * Kills each process of a run's user, and says whether none is left. It stops only at a listing that holds nothing
 * new, since a process that ended before it was looked at may have left a child.
 */
export function endProcessesOf(uid: number): boolean {
  const harmless = new Set<string>();
  for (const deadline = Date.now() + 20_000; Date.now() < deadline;) {
    let settled = true;
    for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name) && !harmless.has(name))) {
      try {
        const status = readFileSync(`/proc/${pid}/status`, "utf8");
        const isTheRuns = /^Uid:\s+(\d+)/m.exec(status)?.[1] === String(uid);
        if (!isTheRuns || (/^State:\s+Z/m.test(status) && /^Threads:\s+1$/m.test(status))) harmless.add(pid);
        else process.kill(Number(pid), "SIGKILL");
        settled &&= !isTheRuns;
      } catch {
        settled = false;
      }
    }
    if (settled) return true;
  }
  return false;
}
