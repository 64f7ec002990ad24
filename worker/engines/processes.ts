import { readdirSync, readFileSync, statSync } from "node:fs";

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

/** The number in a line of `status` or `smaps_rollup`. Not a regular expression's `^`, which a process's name can forge with a `\r`. */
export function fieldOf(text: string, field: string): number | undefined {
  const at = text.indexOf(`\n${field}:`);
  return at < 0 ? undefined : Number.parseInt(text.slice(at + field.length + 2, at + field.length + 32), 10);
}

export function listPids(): number[] {
  return (quietly(() => readdirSync("/proc")) ?? []).map(Number).filter((pid) => pid > 0);
}

/** Undefined once it has gone. It costs a fraction of reading `status`. */
export function ownerOf(pid: number): number | undefined {
  return quietly(() => statSync(`/proc/${pid}`, { throwIfNoEntry: false }))?.uid;
}

/**
 * Kills each process of a run's user, and says whether none is left. It stops only at a listing that holds nothing
 * new, since a process that ended before it was looked at may have left a child.
 */
export function endProcessesOf(uid: number): boolean {
  // One that ends just as it is looked at passes for root's. Any child of it is in the next listing.
  const harmless = new Set(listPids().filter((pid) => (ownerOf(pid) ?? uid) !== uid));
  for (const deadline = Date.now() + 20_000; Date.now() < deadline;) {
    let foundNothingNew = true;
    for (const pid of listPids().filter((each) => !harmless.has(each))) {
      const status = statusOf(pid);
      const owner = fieldOf(status, "Uid");
      const isZombie = /\nState:\s+Z/.test(status) && fieldOf(status, "Threads") === 1;
      if (owner === uid && !isZombie) quietly(() => process.kill(pid, "SIGKILL"));
      else if (owner !== undefined) harmless.add(pid);
      foundNothingNew &&= owner !== undefined && owner !== uid;
    }
    if (foundNothingNew) return true;
  }
  return false;
}
