import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { DiffEntry, DiffHead, type DiffAction } from "../../protocol/artifacts/diff.ts";

const PAGE = { entries: 100, characters: 1024 * 1024 };

export interface Search {
  /** Each must be somewhere in an entry, in any letter case. */
  words: readonly string[];
  action?: DiffAction | undefined;
  page: number;
}

export interface Found {
  head: DiffHead;
  matches: number;
  pages: number;
  entries: DiffEntry[];
}

function textOf({ address, remarks, attributes }: DiffEntry): string {
  const values = attributes.flatMap(({ path, before = "", after = "", lines = [] }) => [
    path,
    before,
    after,
    ...lines.map(([, text]) => text),
  ]);
  return [address, ...remarks, ...values].join("\n").toLowerCase();
}

/** Reads a stored diff once, and keeps one page of it. Only masked text is there to be searched. */
export async function searchDiff(diff: Readable, { words, action, page }: Search): Promise<Found> {
  const wanted = words.map((word) => word.toLowerCase());
  const isMatch = (line: string): boolean => {
    if (action === undefined && wanted.length === 0) return true;
    const entry = DiffEntry.parse(JSON.parse(line));
    if (action !== undefined && entry.action !== action) return false;
    const text = textOf(entry);
    return wanted.every((word) => text.includes(word));
  };
  let found: Found | undefined;
  let room = { entries: 0, characters: 0 };
  for await (const line of createInterface({ input: diff })) {
    if (found === undefined) {
      found = { head: DiffHead.parse(JSON.parse(line)), matches: 0, pages: 0, entries: [] };
    } else if (isMatch(line)) {
      if (room.entries === 0 || room.characters <= 0) [found.pages, room] = [found.pages + 1, { ...PAGE }];
      found.matches += 1;
      room.entries -= 1;
      room.characters -= line.length;
      if (found.pages === page) found.entries.push(DiffEntry.parse(JSON.parse(line)));
    }
  }
  if (found === undefined) throw new Error("A stored diff is empty.");
  return found;
}
