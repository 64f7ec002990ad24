import { lstatSync, readdirSync, type Stats } from "node:fs";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { errorCode } from "../faults.ts";
import { bytesOf } from "./file-system.ts";

/** Where any user of a machine may write. Under `user`, a run's files there are known by its uid. */
export const SHARED_DISK = ["/tmp", "/var/tmp"];
export const SHARED_MEMORY = ["/dev/shm", "/run/lock"];

/** A file of this size is remembered, so that it does not count again if it moves during the walk. */
const LARGE_BYTES = 2 ** 20;

export interface Place {
  directory: string;
  /** Of what is directly in the directory, only this user's counts. */
  owner?: number;
  /** Only files that changed since then count. */
  since?: number;
  skipped?: string;
  /** A file whose length counts, rather than its blocks. */
  reserve?: string;
}

/** Paths are kept as one character a byte, since a file's name need not be UTF-8. */
const asBytes = (path: string): string => Buffer.from(path).toString("latin1");

/** Adds up the files in a place while a run changes them. It follows no link. */
export class FileCount {
  bytes = 0;
  /** A directory's mode or depth kept something from being counted. */
  isPartial = false;
  readonly #place: Place;
  readonly #counted = new Set<string>();

  constructor(place: Place) {
    this.#place = place;
  }

  async walk(signal?: AbortSignal, maxEntries = Infinity): Promise<this> {
    const { directory, owner, since = 0, skipped = "", reserve = "" } = this.#place;
    const [top, skippedPath, reservePath] = [asBytes(directory), asBytes(skipped), asBytes(reserve)];
    const waiting = [top];
    let entries = 0;
    for (const parent of waiting) {
      for (const name of this.#read(parent, (path) => readdirSync(path, "latin1")) ?? []) {
        if (++entries > maxEntries) return this;
        if (entries % 256 === 0) await yieldToEventLoop(signal);
        const path = `${parent}/${name}`;
        const found = this.#read(path, (each) => lstatSync(each, { throwIfNoEntry: false }));
        if (found === undefined || path === skippedPath) continue;
        if (parent === top && owner !== undefined && found.uid !== owner) continue;
        if (found.isDirectory()) waiting.push(path);
        if (found.ctimeMs >= since && this.#isNew(found))
          this.bytes += path === reservePath ? found.size : bytesOf(found);
      }
    }
    return this;
  }

  #isNew(found: Stats): boolean {
    if (found.isDirectory() || (found.nlink === 1 && bytesOf(found) < LARGE_BYTES)) return true;
    const [file, before] = [`${found.dev} ${found.ino}`, this.#counted.size];
    return this.#counted.add(file).size > before;
  }

  #read<T>(path: string, call: (path: Buffer) => T): T | undefined {
    try {
      return call(Buffer.from(path, "latin1"));
    } catch (error) {
      this.isPartial ||= !["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "");
      return undefined;
    }
  }
}
