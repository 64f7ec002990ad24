import { existsSync, readdirSync, readFileSync } from "node:fs";

/** CPU time and memory, from /proc. Where there is none, the figures are left out. */

export const HAS_PROC = existsSync("/proc/self/stat");
/** Linux reports CPU time in hundredths of a second on every architecture that Node runs on. */
const TICK_MS = 10;

function statOf(pid) {
  try {
    const text = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
    const [user, system, childUser, childSystem] = fields.slice(11, 15).map((ticks) => Number(ticks) * TICK_MS);
    return { pid: Number(pid), parent: Number(fields[1]), own: user + system, reaped: childUser + childSystem };
  } catch {
    return undefined;
  }
}

function below(pid, all) {
  const children = all.filter(({ parent }) => parent === pid);
  return children.reduce((sum, child) => sum + child.own + child.reaped + below(child.pid, all), 0);
}

/** `stolen` is what a virtual machine's host gave to others while this one had work. */
export function machineTimes() {
  if (!HAS_PROC) return { busy: 0, stolen: 0 };
  const [user, nice, system, , , irq, softirq, steal] = readFileSync("/proc/stat", "utf8")
    .split(/\s+/, 9)
    .slice(1)
    .map(Number);
  return { busy: (user + nice + system + irq + softirq) * TICK_MS, stolen: steal * TICK_MS };
}

/**
 * Milliseconds of CPU so far; without an installation, only those of this process and of its ended children.
 * Bubblewrap does not wait for its sandbox, so what ran there shows only in the rest of the machine's time.
 */
export function cpuTimes(installation) {
  if (!HAS_PROC) return {};
  const self = statOf(process.pid);
  if (installation === undefined) return { children: self.reaped, "stand-in": self.own };
  const all = readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? (statOf(name) ?? []) : []));
  const worker = statOf(installation.workers[0].pid);
  const named = {
    server: statOf(installation.servers[0].pid).own,
    worker: worker.own,
    children: worker.reaped + below(worker.pid, all),
    redis: statOf(installation.redisPid()).own,
    "stand-in": self.own + self.reaped,
  };
  const rest = Object.values(named).reduce((left, ms) => left - ms, machineTimes().busy);
  return { ...named, "sandboxes and all else": rest };
}

export function cpuSince(before, installation) {
  return Object.fromEntries(Object.entries(cpuTimes(installation)).map(([name, ms]) => [name, ms - before[name]]));
}

/** The most that a process has held in memory since it started, in MB. */
export function peakMegabytes(pid) {
  if (!HAS_PROC) return NaN;
  return (Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) * 1024) / 1e6;
}
