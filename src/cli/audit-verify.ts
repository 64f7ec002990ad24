import { createReadStream } from "node:fs";
import { operatorAccess } from "../config/environment/environment.ts";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, messageOf } from "../domain/text/text.ts";
import { ChainKeys, formatPosition, ORIGIN, type Position } from "../protocol/audit/chain.ts";
import { ChainCheck } from "../protocol/audit/chain-check.ts";
import { ChainPage } from "../protocol/operator-api/replies.ts";
import { printJson } from "./api.ts";
import { readPages } from "./audit.ts";
import { refuse } from "./problems.ts";
import type { VerifyOptions } from "./record-commands.ts";

const MAX_LINE_LENGTH = 16 * 1024 * 1024;

/** The decoder drops a BOM, and reads the UTF-16 that `>` writes in Windows PowerShell. */
async function* linesOf(file: string): AsyncIterable<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let rest = "";
  const chunks: AsyncIterable<Buffer> = createReadStream(file);
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(chunk[0] === 0xff && chunk[1] === 0xfe ? "utf-16le" : "utf-8");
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

async function checkLive(keys: ChainKeys, name: string | undefined, noted?: Position): Promise<Checked<ChainCheck>> {
  let check = new ChainCheck(keys, null);
  const read = await readPages(name, { path: "audit/chain", schema: ChainPage }, (page, isFirst) => {
    if (isFirst) check = new ChainCheck(keys, page.head, { repositoryId: page.repositoryId, noted });
    for (const line of page.lines) check.add(line);
  });
  return read.ok ? { ok: true, value: check } : read;
}

function describe({ head, entries }: ChainCheck): string {
  if (head === undefined) return "The log is empty: nothing has happened yet, or Redis was wiped.";
  const begun = new Date(head.begunAt).toISOString();
  return [
    `The log of repository ${head.repositoryId}, begun ${begun}, verifies. Entries: ${entries}.`,
    ...(head.trimmed.seq > 0 ? [`Retention has removed those up to entry ${head.trimmed.seq}.`] : []),
    `Head: ${formatPosition(head.last)}`,
    "Note the head outside Redis, and give it to `--head` next time: only that shows a wipe or a rollback.",
  ].join("\n");
}

export async function runAuditVerify(name: string | undefined, { file, head, json }: VerifyOptions): Promise<number> {
  if (name !== undefined && file !== undefined)
    return refuse([{ summary: "It is not clear what to verify.", remedy: "Give `OWNER/REPO` or `--file`, not both." }]);
  const access = operatorAccess(process.env);
  if (!access.ok) return refuse(access.problems);
  const keys = new ChainKeys(access.value.keys);
  const checked = await (file === undefined ? checkLive(keys, name, head) : checkFile(keys, file, head));
  if (!checked.ok) return refuse(checked.problems);
  const check = checked.value;
  const faults = check.finish();
  const verified = faults.length === 0;
  if (json) {
    const { repositoryId = null, trimmed = ORIGIN, last = ORIGIN } = check.head ?? {};
    const extent = { repositoryId, entries: check.entries, trimmed: trimmed.seq };
    printJson({ verified, ...extent, head: verified ? formatPosition(last) : null, faults });
  } else if (verified) process.stdout.write(`${describe(check)}\n`);
  if (verified) return 0;
  const remedy =
    file === undefined
      ? "Compare it with an earlier export, and find out who can write to Redis."
      : "Only an unchanged `planlock audit export` verifies, with the key that signed its head in PLANLOCK_KEY.";
  return refuse([
    ...faults.map(({ line, summary }) => ({ summary, remedy: "", ...(file !== undefined && { file, line }) })),
    { summary: "The audit log does not verify.", remedy },
  ]);
}
