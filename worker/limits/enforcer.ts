import { readFileSync, writeFileSync } from "node:fs";
import type { RunLimits } from "../../src/config/operator/limits.ts";
import { listPids, quietly } from "../engines/processes.ts";
import { KILL_ORDER, killSteps } from "./kill-order.ts";
import type { Breach, LimitOrders, Resource } from "./limit-orders.ts";
import { Meter, type Usage } from "./meter.ts";
import { RunProcesses } from "./run-processes.ts";

const POLL_MS = 100;
const RESOURCES: readonly Resource[] = ["processes", "memory", "disk"];
/** An interrupted apply may grow by a quarter of each limit, and by at least this, since saving a state takes room. */
const LEAST_MARGIN: RunLimits = { memory: 128 * 2 ** 20, disk: 64 * 2 ** 20, processes: 64 };
/** A program that keeps forking outlives one round of signals. */
const KILL_ROUNDS = 20;
const OOM_SCORE = "/proc/self/oom_score_adj";

/** The command that is being limited. */
export interface Limited {
  pid: number | undefined;
  /** Does nothing the second time. */
  interrupt(): void;
  kill(): void;
}

const passed = (usage: Usage, most: RunLimits): Resource | undefined =>
  RESOURCES.find((each) => usage[each] > most[each]);

/**
 * Keeps one command within its run's limits, from inside the watchdog. A command that passes one is killed. An apply is
 * interrupted instead, and loses processes only for as long as it goes on growing.
 */
export class Enforcer {
  readonly #orders: LimitOrders;
  readonly #uid: number | undefined;
  readonly #savesState: boolean;
  readonly #earlier = listPids();
  readonly #ended = new AbortController();
  #meter: Meter | undefined;
  #timer: NodeJS.Timeout | undefined;
  #breach: Breach | undefined;
  /** Once an apply is interrupted, these take the place of the limits. */
  #ceilings: RunLimits | undefined;

  /** Just before the command is launched. */
  constructor(orders: LimitOrders, uid: number | undefined, savesState: boolean) {
    this.#orders = orders;
    this.#uid = uid;
    this.#savesState = savesState;
  }

  /** If the machine runs out of memory between two polls, the kernel then kills a plan before an apply or the worker. */
  launch<T>(spawn: () => T): T {
    const before = quietly(() => Number(readFileSync(OOM_SCORE, "utf8")));
    if (before === undefined) return spawn();
    quietly(() => writeFileSync(OOM_SCORE, String(Math.max(before, this.#savesState ? 500 : 1000))));
    try {
      return spawn();
    } finally {
      quietly(() => writeFileSync(OOM_SCORE, String(before)));
    }
  }

  watch(command: Limited): void {
    if (command.pid === undefined) return;
    const processes = new RunProcesses(command.pid, this.#uid, this.#earlier);
    const meter = (this.#meter = new Meter(this.#orders, processes, this.#uid, this.#ended.signal));
    const poll = async (): Promise<void> => {
      const usage = await this.#overuse(meter);
      if (usage !== undefined && !this.#ended.signal.aborted) await this.#restrain(usage, command, processes, meter);
      if (!this.#ended.signal.aborted) this.#timer?.refresh();
    };
    // A command that cannot be measured does not run on without limits.
    this.#timer = setTimeout(() => void poll().catch(() => command.interrupt()), POLL_MS);
  }

  /** As soon as the command has ended, since its id may then become another process's. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#ended.abort(null);
  }

  /** Once all its processes are killed: the limit that the command passed, if any. */
  async verdict(): Promise<Breach | undefined> {
    if (this.#breach !== undefined || this.#meter === undefined) return this.#breach;
    const usage = await this.#meter.leftBehind();
    return this.#breachOf(usage, this.#meter.allowed(usage));
  }

  #breachOf(usage: Usage, most: RunLimits): Breach | undefined {
    const resource = passed(usage, most);
    return resource && { resource, used: usage[resource], allowed: most[resource], killed: "nothing" };
  }

  /** The usage, if it is more than the command may have. */
  async #overuse(meter: Meter): Promise<Usage | undefined> {
    const check = (): [Usage, Resource | undefined] => {
      const usage = meter.measure((this.#ceilings ?? this.#orders.most).memory);
      return [usage, passed(usage, this.#ceilings ?? meter.allowed(usage))];
    };
    let [usage, resource] = check();
    // Counts from different moments can hold the same file twice.
    if (resource === "disk") [usage, resource] = await meter.renew().then(check);
    if (resource !== undefined) return usage;
    if (this.#ceilings !== undefined) this.#lowerCeilings(usage);
    meter.keepUp();
    return undefined;
  }

  async #restrain(usage: Usage, command: Limited, processes: RunProcesses, meter: Meter): Promise<void> {
    const isFirst = this.#breach === undefined;
    const breach = (this.#breach ??= this.#breachOf(usage, meter.allowed(usage)));
    if (breach === undefined) return;
    if (isFirst && this.#savesState) command.interrupt();
    else breach.killed = this.#savesState ? this.#killNext(breach, processes) : "everything";
    if (breach.killed === "everything") {
      command.kill();
      // With no sandbox, these need not be in the command's group.
      for (const { pid } of processes.list()) quietly(() => process.kill(pid, "SIGKILL"));
      return;
    }
    // Growth counts from now, not from figures that what was just stopped has since outdated.
    await meter.renew();
    this.#ceilings = undefined;
    this.#lowerCeilings(meter.measure(this.#orders.most.memory));
  }

  /** Takes the next step of `KILL_ORDER` that has a process to kill. */
  #killNext({ killed }: Breach, processes: RunProcesses): Breach["killed"] {
    let steps = killSteps(processes.list(), this.#orders.plan);
    const least = [...steps.values()].reduce((lowest, each) => Math.min(lowest, each), Infinity);
    const step = Math.max(KILL_ORDER.indexOf(killed) + 1, least);
    const next = KILL_ORDER[step] ?? "everything";
    const signalled = new Set<number>();
    for (let round = 0; round < KILL_ROUNDS && next !== "everything"; round += 1) {
      const victims = [...steps].filter(([pid, each]) => each <= step && !signalled.has(pid));
      if (victims.length === 0) break;
      for (const [pid] of victims) quietly(() => signalled.add(pid) && process.kill(pid, "SIGKILL"));
      steps = killSteps(processes.list(), this.#orders.plan);
    }
    return next;
  }

  /** What an apply gives back, it may not take again. */
  #lowerCeilings(usage: Usage): void {
    const ceiling = (resource: Resource): number => {
      const most = this.#breach?.resource === resource ? this.#breach.allowed : this.#orders.most[resource];
      const fresh = Math.max(most, usage[resource]) + Math.max(most / 4, LEAST_MARGIN[resource]);
      return Math.min(fresh, this.#ceilings?.[resource] ?? Infinity);
    };
    this.#ceilings = { memory: ceiling("memory"), disk: ceiling("disk"), processes: ceiling("processes") };
  }
}
