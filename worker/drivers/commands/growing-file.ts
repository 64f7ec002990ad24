import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { yieldToEventLoop } from "../../../src/discovery/pacing.ts";
import { pause } from "../../waiting.ts";

const MAX_LINE_LENGTH = 64 * 1024 * 1024;
const READ_BYTES = 64 * 1024;
const POLL_MS = 250;

/** Yields at intervals while `running` is pending, and once more as soon as it is fulfilled. Throws what it throws. */
async function* polls(running: Promise<unknown> | undefined): AsyncGenerator<void> {
  if (running !== undefined) {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    running.then(end, end);
    for (await pause(POLL_MS, ended.signal); !ended.signal.aborted; await pause(POLL_MS, ended.signal)) yield;
    await running;
  }
  yield;
}

/** Its reads block, since what was just written is still in memory. */
async function* textOf(file: string, running: Promise<unknown> | undefined): AsyncGenerator<string> {
  const decoder = new StringDecoder("utf8");
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  let descriptor: number | undefined;
  try {
    for await (const _ of polls(running)) {
      descriptor ??= existsSync(file) ? openSync(file, "r") : undefined;
      for (let length = READ_BYTES; descriptor !== undefined && length === READ_BYTES;) {
        await yieldToEventLoop();
        length = readSync(descriptor, buffer, 0, READ_BYTES, null);
        yield decoder.write(buffer.subarray(0, length));
      }
    }
    yield decoder.end();
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/**
 * The lines of a file that grows until `running` settles, and may not exist yet. A provisioner can print without end,
 * so a line is cut rather than held whole.
 */
export async function* linesOf(file: string, running?: Promise<unknown>): AsyncGenerator<string> {
  let unfinished = "";
  for await (const text of textOf(file, running)) {
    const [first = "", ...rest] = text.split("\n");
    if (unfinished.length < MAX_LINE_LENGTH) unfinished += first;
    for (const next of rest) {
      yield unfinished;
      unfinished = next;
    }
  }
  if (unfinished !== "") yield unfinished;
}
