import { z } from "zod";
import { DOUBT_MS } from "./announcements.ts";

/**
 * GitHub's lists lag Planlock's own writes too, and a write that failed may have landed. So each write is remembered,
 * first as an attempt, and a list counts only where it is newer than that memory.
 */

export const ShownCheck = z.object({
  id: z.number(),
  /** `unknown` after an attempt to replace the run, which may or may not have made a new one. */
  conclusion: z.string().nullable(),
  /** A hash of its conclusion and its text. Empty where those are not known. */
  digest: z.string(),
});
export type ShownCheck = z.infer<typeof ShownCheck>;

/** The newest run of one name on a commit, which is the one that counts. */
export function currentCheck(listed: ShownCheck | undefined, written: ShownCheck | undefined): ShownCheck | undefined {
  if (listed === undefined || written === undefined) return listed ?? written;
  if (written.conclusion === "unknown")
    return listed.id > written.id && listed.digest === written.digest ? listed : written;
  if (listed.id !== written.id) return listed.id > written.id ? listed : written;
  return listed.conclusion !== null && written.conclusion === null ? listed : written;
}

export function mayBeGreen(check: ShownCheck | undefined): boolean {
  return check?.conclusion === "success" || check?.conclusion === "unknown";
}

/** A completed run cannot be reopened or reliably given another conclusion, so a new run takes its place. */
export function isEditable(current: ShownCheck | undefined, conclusion: string | null): current is ShownCheck {
  return current !== undefined && (current.conclusion === null || current.conclusion === conclusion);
}

/** What is known of a check while a write to it has no answer. After two such writes, no list can tell them apart. */
export function attemptedCheck(current: ShownCheck | undefined, wanted: Omit<ShownCheck, "id">): ShownCheck {
  const { id = 0, conclusion } = current ?? {};
  if (isEditable(current, wanted.conclusion)) return { id, conclusion: wanted.conclusion, digest: "" };
  return { id, conclusion: "unknown", digest: conclusion === "unknown" ? "" : wanted.digest };
}

export interface OwnComment {
  id: number;
  body: string;
  updatedAt: number;
}

/** What Planlock wrote or tried to write, or what a webhook said that a person did to one of its comments. */
export const CommentChange = z.object({
  kind: z.enum(["written", "attempted", "edited", "deleted"]),
  id: z.number(),
  body: z.string(),
  /** By GitHub's clock. For an attempt, that of the text which it was to replace. */
  updatedAt: z.number(),
  /** By a server's clock. */
  seenAt: z.number(),
});
export type CommentChange = z.infer<typeof CommentChange>;

function changed(known: OwnComment, { kind, id, body, updatedAt }: CommentChange): OwnComment | undefined {
  if (kind === "deleted") return undefined;
  if (known.updatedAt > updatedAt || (known.updatedAt === updatedAt && known.body === body)) return known;
  // Its first line keeps it recognised, and the missing rest has it written again.
  return { id, updatedAt, body: kind === "attempted" ? (body.split("\n", 1)[0] ?? "") : body };
}

/** Oldest first. A comment that a list lacks long after it was written has been deleted, with the webhook lost. */
export function currentComments(
  listed: readonly OwnComment[],
  listedAt: number,
  changes: readonly CommentChange[],
): OwnComment[] {
  const comments = new Map(listed.map((comment) => [comment.id, comment]));
  for (const { kind, id, seenAt } of changes) {
    const ours = kind === "written" || kind === "attempted";
    if (ours && !comments.has(id) && seenAt > listedAt - DOUBT_MS) comments.set(id, { id, body: "", updatedAt: -1 });
  }
  for (const change of changes.toSorted((first, second) => first.seenAt - second.seenAt)) {
    const known = comments.get(change.id);
    const now = known && changed(known, change);
    if (now === undefined) comments.delete(change.id);
    else comments.set(change.id, now);
  }
  return [...comments.values()].toSorted((first, second) => first.id - second.id);
}
