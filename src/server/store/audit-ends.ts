import { Link, ORIGIN, sha256, type Extent, type Position } from "../../protocol/audit/chain.ts";
import type { ChainCheck } from "../../protocol/audit/chain-check.ts";
import { parseJson } from "../../protocol/json.ts";

export interface StoredLine {
  cursor: string;
  line: string;
}

type Cut = Position & { cursor: string };

/** Where a log without a usable head seems to begin and end. */
export function guessEnds(
  first: StoredLine | undefined,
  final: StoredLine | undefined,
): Pick<Extent, "trimmed" | "last"> {
  const [oldest, newest] = [first, final].map((stored) => stored && parseJson(Link, stored.line));
  if (final === undefined || newest === undefined) return { trimmed: ORIGIN, last: ORIGIN };
  return {
    trimmed: oldest === undefined || oldest.seq > newest.seq ? ORIGIN : { seq: oldest.seq - 1, hash: oldest.prev },
    last: { seq: newest.seq, hash: sha256(final.line) },
  };
}

/** Only a time that the chain vouches for counts. Otherwise backdating an entry would get a server to remove it. */
export async function lastExpired(
  check: ChainCheck,
  lines: AsyncIterable<StoredLine>,
  cutoff: number,
): Promise<Cut | undefined> {
  let [claimed, signed]: (Cut | undefined)[] = [];
  let expired = true;
  for await (const { cursor, line } of lines) {
    const link = check.add(line);
    if (link === undefined) continue;
    if (link.at >= cutoff && (link.signed || claimed === signed)) return check.faults.length === 0 ? claimed : signed;
    expired &&= link.at < cutoff;
    if (expired) claimed = { cursor, seq: link.seq, hash: link.hash };
    if (expired && link.signed) signed = claimed;
  }
  return check.finish().length === 0 ? claimed : signed;
}
