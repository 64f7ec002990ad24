import { createReadStream } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code, messageOf } from "../../domain/text/text.ts";
import type { ChainKeys, Position } from "./chain.ts";
import { ChainCheck } from "./chain-check.ts";

const MAX_LINE_LENGTH = 16 * 1024 * 1024;

/** The decoder drops a BOM, and reads the UTF-16 that `>` writes in Windows PowerShell. */
async function* linesOf(file: string): AsyncIterable<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let rest = "";
  const chunks: AsyncIterable<Buffer> = createReadStream(file);
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? "utf-8");
    const [first = "", ...others] = decoder.decode(chunk, { stream: true }).split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? "";
    if (rest.length > MAX_LINE_LENGTH) throw new Error("It has a line of more than 16 MiB.");
    yield* lines.map((line) => line.replace(/\r$/, ""));
  }
  yield rest + (decoder?.decode() ?? "");
}

export async function checkFile(keys: ChainKeys, file: string, noted?: Position): Promise<Checked<ChainCheck>> {
  const remedy = "Name a file that `planlock audit export` wrote.";
  let check: ChainCheck | undefined;
  try {
    for await (const line of linesOf(file)) {
      if (line === "") check?.skip();
      else if (check === undefined) check = new ChainCheck(keys, line, { noted });
      else check.add(line);
    }
  } catch (error) {
    return refusal(`${code(file)} cannot be read: ${messageOf(error)}`, remedy);
  }
  return check === undefined ? refusal(`${code(file)} is empty.`, remedy) : { ok: true, value: check };
}
