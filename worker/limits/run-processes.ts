import { readdirSync } from "node:fs";
import { fieldOf, listPids, quietly, statusOf } from "../engines/processes.ts";

export interface RunProcess {
  pid: number;
  parent: number;
  /** Where /proc has its memory and files: its own id, or another thread's once its first has ended. */
  thread: number;
  threads: number;
  /** In bytes. A page that several processes share is in each one's figure. */
  anonymous: number;
  shared: number;
  /** It may still be using its parent's memory, as each child of a Go program does until its `exec`. */
  isStarting: boolean;
}

const nameIn = (status = ""): string => status.slice(0, status.indexOf("\n"));
const kilobytes = (status: string, field: string): number => (fieldOf(status, field) ?? 0) * 1024;

function threadWithMemory(pid: number, status: string): [thread: number, status: string] {
  if (fieldOf(status, "VmRSS") !== undefined) return [pid, status];
  const other = quietly(() => readdirSync(`/proc/${pid}/task`))?.find((name) => Number(name) !== pid);
  return other === undefined ? [pid, status] : [Number(other), statusOf(other)];
}

/**
 * Finds one command's processes: its descendants, its session and, under `user`, all that have its uid. Under bubblewrap
 * an orphan goes to the sandbox's first process, and so stays a descendant. Any other process is read only once.
 */
export class RunProcesses {
  readonly #leader: number;
  readonly #uid: number | undefined;
  #others: ReadonlySet<number>;
  #own: ReadonlySet<number> = new Set();

  /** `earlier` are the machine's processes from before the command was launched. */
  constructor(leader: number, uid: number | undefined, earlier: readonly number[]) {
    this.#leader = leader;
    this.#uid = uid;
    this.#others = new Set(earlier);
  }

  list(): RunProcess[] {
    const [others, own] = [new Set<number>(), new Set<number>()];
    const statuses = new Map<number, string>();
    for (const pid of listPids()) {
      if (this.#others.has(pid)) others.add(pid);
      else statuses.set(pid, statusOf(pid));
    }
    const undecided = new Map(statuses);
    // A process whose parent ended during the listing stays undecided until the next one.
    const decide = (pid: number): void => {
      const status = undecided.get(pid);
      if (!undecided.delete(pid) || !status) return;
      const parent = fieldOf(status, "PPid") ?? 0;
      decide(parent);
      if (own.has(parent) || this.#own.has(pid) || this.#isMarked(pid, status)) own.add(pid);
      else if (parent === 0 || others.has(parent)) others.add(pid);
    };
    for (const pid of statuses.keys()) decide(pid);

    const found = [...own].map((pid) => {
      const first = statuses.get(pid) ?? "";
      const [thread, status] = threadWithMemory(pid, first);
      const parent = fieldOf(first, "PPid") ?? 0;
      const resident = kilobytes(status, status.includes("\nRssAnon:") ? "RssAnon" : "VmRSS");
      return {
        pid,
        parent,
        thread,
        threads: fieldOf(first, "Threads") ?? 1,
        anonymous: resident + kilobytes(status, "VmSwap"),
        shared: kilobytes(status, "RssShmem"),
        isStarting: !this.#own.has(pid) && nameIn(first) === nameIn(statuses.get(parent)),
      };
    });
    [this.#others, this.#own] = [others, own];
    return found;
  }

  #isMarked(pid: number, status: string): boolean {
    if (pid === this.#leader || fieldOf(status, "NSsid") === this.#leader) return true;
    return this.#uid !== undefined && fieldOf(status, "Uid") === this.#uid;
  }
}
