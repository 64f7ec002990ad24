import { Link, ORIGIN, sha256, type Extent, type Position } from "../../protocol/audit/chain.ts";
import type { ChainCheck } from "../../protocol/audit/chain-check.ts";
import { parseJson } from "../../protocol/json.ts";
import type { StoredLine } from "./audit-lines.ts";

/** What one transaction removes, so that none keeps the log from its writers for long. */
const ENTRIES_PER_CUT = 500;
/** What one sweep removes of a log. The next sweep goes on from there. */
const MAX_CUTS = 200;

type Cut = Position & { position: number };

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

/**
 * The places up to which to remove entries, one after the other. Only a time that the chain vouches for counts.
 * Otherwise backdating an entry would get a server to remove it.
 */
export async function expiredCuts(check: ChainCheck, lines: AsyncIterable<StoredLine>, cutoff: number): Promise<Cut[]> {
  const steps: Cut[] = [];
  const upTo = (last: Cut | undefined): Cut[] =>
    last === undefined ? [] : [...steps.filter(({ seq }) => seq < last.seq), last].slice(0, MAX_CUTS);
  let [claimed, signed]: (Cut | undefined)[] = [];
  let expired = true;
  for await (const { position, line } of lines) {
    const link = check.add(line);
    if (link === undefined) continue;
    if (link.at >= cutoff && (link.signed || claimed === signed))
      return upTo(check.faults.length === 0 ? claimed : signed);
    expired &&= link.at < cutoff;
    if (!expired) continue;
    claimed = { position, seq: link.seq, hash: link.hash };
    if (check.entries % ENTRIES_PER_CUT === 0) steps.push(claimed);
    if (link.signed) signed = claimed;
    if (link.signed && steps.length >= MAX_CUTS) return upTo(signed);
  }
  return upTo(check.finish().length === 0 ? claimed : signed);
}
