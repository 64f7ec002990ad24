import { setTimeout as sleep } from "node:timers/promises";
import type { RunLimits } from "../../src/config/operator/limits.ts";
import { asRunUser } from "./as-run-user.ts";
import { fileSystemOf, type FileUsage } from "./file-system.ts";
import type { LimitOrders } from "./limit-orders.ts";
import { memoryOf, withFairShare } from "./memory.ts";
import { FileCount, type Place, SHARED_DISK, SHARED_MEMORY } from "./named-files.ts";
import type { RunProcess, RunProcesses } from "./run-processes.ts";
import { Scan } from "./scan.ts";
import { unnamedFiles } from "./unnamed-files.ts";

/** Files are counted early once the whole file system has grown by this part of a limit, or of its free room. */
const GROWTH_STEP = 1 / 8;
/** A short command in a large checkout is not worth a walk, unless the file system has grown. */
const FIRST_WALK_MS = 1000;
const SMALL_TREE_ENTRIES = 250;
const RENEWAL_MS = 2000;
/** A run may not take the last tenth of the room that it could have, unless it is too small to be the cause. */
const DISK_SHARE = 0.9;
const SMALL_RUN_BYTES = 64 * 2 ** 20;

export type Usage = RunLimits;

const sum = (parts: readonly FileUsage[]): FileUsage => ({
  disk: parts.reduce((total, { disk }) => total + disk, 0),
  memory: parts.reduce((total, { memory }) => total + memory, 0),
});

/** Measures what one command's run uses. It does nothing until it is asked. */
export class Meter {
  readonly #orders: LimitOrders;
  readonly #processes: RunProcesses;
  readonly #uid: number | undefined;
  readonly #places: Place[];
  readonly #walks: Scan[];
  readonly #scans: Scan[];
  #listed: RunProcess[] = [];
  /** Of the whole file system, when the run's files were last counted. */
  #taken: number;

  /** `ended` stops the counts that are under way. */
  constructor(orders: LimitOrders, processes: RunProcesses, uid: number | undefined, ended: AbortSignal) {
    const { root, tools, reserve, start } = orders;
    this.#orders = orders;
    this.#processes = processes;
    this.#uid = uid;
    this.#taken = start.taken;
    const shared =
      uid === undefined
        ? []
        : [...SHARED_DISK, ...SHARED_MEMORY].map((directory) => ({ directory, owner: uid, since: start.at }));
    this.#places = [{ directory: root, skipped: tools, reserve }, ...shared];
    this.#walks = this.#places.map(
      (place) => new Scan(() => this.#count(place, ended), place.directory === root ? FIRST_WALK_MS : undefined),
    );
    this.#scans = [...this.#walks, new Scan(() => unnamedFiles(this.#listed, uid, ended))];
  }

  /** With the files as last counted. Memory is exact only above `enough`: below it, the figure may be too high. */
  measure(enough: number): Usage {
    const listed = (this.#listed = this.#processes.list());
    const files = sum(this.#scans.map(({ usage }) => usage));
    let memory = memoryOf(listed, files.memory);
    if (memory > enough) {
      const shares = asRunUser(this.#uid, () => listed.map(withFairShare));
      memory = memoryOf(shares, files.memory);
    }
    return { memory, disk: files.disk, processes: listed.reduce((total, { threads }) => total + threads, 0) };
  }

  /** Starts the counts of files that are due. */
  keepUp(): void {
    const early = this.#hasGrown();
    for (const scan of this.#scans) void scan.keepUp(early);
  }

  /** Counts all files afresh, but does not keep memory unwatched for long. */
  async renew(): Promise<void> {
    const counted = Promise.all(this.#scans.map((scan) => scan.renew()));
    await Promise.race([counted, sleep(RENEWAL_MS, undefined, { ref: false })]);
  }

  /** Once the command has ended, which may be before it was ever measured. */
  async leftBehind(): Promise<Usage> {
    const maxEntries = this.#hasGrown() ? Infinity : SMALL_TREE_ENTRIES;
    const counts = await Promise.all(this.#places.map((place) => this.#count(place, undefined, maxEntries)));
    return { ...sum(counts), processes: 0 };
  }

  /** The operator's limits, or less if the disk would otherwise fill up under the runs beside this one. */
  allowed({ disk }: Usage): RunLimits {
    const { most, root } = this.#orders;
    const share = Math.floor((disk + fileSystemOf(root).free) * DISK_SHARE);
    return { ...most, disk: Math.min(most.disk, Math.max(share, SMALL_RUN_BYTES)) };
  }

  #hasGrown(): boolean {
    const { most, root } = this.#orders;
    const { taken, free, isMemory } = fileSystemOf(root);
    const step = Math.min(most.disk, isMemory ? most.memory : Infinity, Math.max(free, SMALL_RUN_BYTES)) * GROWTH_STEP;
    // What others free must not hide what this run takes afterwards.
    this.#taken = Math.min(this.#taken, taken);
    return taken - this.#taken >= step;
  }

  async #count(place: Place, signal?: AbortSignal, maxEntries?: number): Promise<FileUsage> {
    const { root, start } = this.#orders;
    const { taken, isMemory } = fileSystemOf(place.directory);
    const isOwn = place.directory === root;
    if (isOwn) this.#taken = taken;
    const count = await new FileCount(place).walk(signal, maxEntries);
    // A run that hides files is charged with all that the file system has gained since it began.
    const bytes = count.isPartial && isOwn ? Math.max(count.bytes, taken - start.taken) : count.bytes;
    return { disk: SHARED_MEMORY.includes(place.directory) ? 0 : bytes, memory: isMemory ? bytes : 0 };
  }
}
