import { lchownSync, lstatSync, readdirSync } from "node:fs";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";

const SLASH = Buffer.from("/");

/**
 * Gives the directories and all in them to a run's user, before any of its processes lives. It follows no link. Starting
 * `chown` would take longer than this does for most checkouts.
 */
export async function handOver(directories: readonly string[], uid: number): Promise<void> {
  // As bytes, since a file's name need not be UTF-8.
  const waiting = directories.map((directory) => Buffer.from(directory));
  for (const directory of waiting) {
    await yieldToEventLoop();
    lchownSync(directory, uid, uid);
    if (!lstatSync(directory).isDirectory()) continue;
    for (const entry of readdirSync(directory, { withFileTypes: true, encoding: "buffer" })) {
      const path = Buffer.concat([directory, SLASH, entry.name]);
      if (entry.isDirectory()) waiting.push(path);
      else lchownSync(path, uid, uid);
    }
  }
}
