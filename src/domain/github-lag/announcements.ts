import { z } from "zod";
import { CheckResult } from "../approval/branch-rules.ts";
import type { PullFacts } from "../pulls/facts.ts";
import type { PullRequestRecord } from "../pulls/pull-request-record.ts";
import { isAtRevision } from "../pulls/rule-context.ts";
import { Sha } from "../stacks/stack.ts";
import { checkLag } from "./check-lags.ts";

/**
 * GitHub's reads lag its webhooks, and each other. An announcement is something that GitHub has already said, in a
 * webhook or in an earlier read. Facts count only once they agree with every announcement, or have moved past it.
 */

/** How long reads that are plainly older are waited for, and so how long an announcement is kept. */
export const KEEP_ANNOUNCEMENTS_MS = 60 * 60 * 1000;
/** For a read that may be older, or may be newer with its webhook lost: nothing but time tells those apart. */
export const DOUBT_MS = 60_000;
/**
 * GitHub does not promise that a comment moves `updated_at`, so a command waits only this long for it. On a bot's pull
 * request it waits the full doubt, as a `/plan` on an older head would run code that nobody has read.
 */
const COMMAND_DOUBT_MS = 5000;

/** The tip of a branch that does not exist, as a push webhook spells it. */
export const NO_COMMIT = "0".repeat(40);

/** `at` is by GitHub's clock, in whole seconds. */
export const Announcement = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("pull"),
    at: z.number(),
    state: z.enum(["open", "closed", "merged"]),
    draft: z.boolean(),
    baseRef: z.string(),
    head: Sha,
    /** The head that a push replaced. */
    before: Sha.nullable(),
  }),
  z.object({ kind: z.literal("command"), at: z.number() }),
  z.object({ kind: z.literal("review"), id: z.number(), dismissed: z.boolean() }),
  z.object({ kind: z.literal("check"), sha: Sha, result: CheckResult }),
  z.object({
    kind: z.literal("push"),
    at: z.number(),
    ref: z.string(),
    before: Sha,
    after: Sha,
    forced: z.literal(true).optional(),
  }),
  /** A branch has this commit: a merge or a merge queue put it there, or a read showed it. */
  z.object({ kind: z.literal("commit"), ref: z.string(), commit: Sha, source: z.enum(["merge", "read"]) }),
]);
export type Announcement = z.infer<typeof Announcement>;

/** `seenAt` is when a server first received it. */
export type SeenAnnouncement = Announcement & { seenAt: number };
type SeenOf<Kind extends Announcement["kind"]> = Extract<SeenAnnouncement, { kind: Kind }>;

/** One way in which facts are, or may be, older than an announcement. */
export interface Lag {
  /** After this the reads are believed. */
  until: number;
  /** There is no lag if the one commit descends from the other, which GitHub can be asked. */
  unless?: { tip: string; descendsFrom: string };
}

/** The facts about a pull request that its published checks were based on. */
export const Position = z.object({
  state: z.enum(["open", "closed", "merged"]),
  draft: z.boolean(),
  fork: z.boolean(),
  head: z.string(),
  headRef: z.string(),
  baseRef: z.string(),
  base: z.string(),
  defaultBranch: z.string(),
  defaultTip: z.string(),
  updatedAt: z.number(),
});
export type Position = z.infer<typeof Position>;

function ofKind<Kind extends Announcement["kind"]>(
  announcements: readonly SeenAnnouncement[],
  kind: Kind,
): SeenOf<Kind>[] {
  return announcements.filter((each): each is SeenOf<Kind> => each.kind === kind);
}

function lag({ seenAt }: SeenAnnouncement, waitMs: number, unless?: Lag["unless"]): Lag {
  return { until: seenAt + waitMs, ...(unless && { unless }) };
}

/**
 * Those that may be the last to have happened. Within one second, a push comes after the one whose commit it replaced,
 * unless that was forced, from a commit that nothing has announced: it may then have gone back.
 */
function newest<Move extends { at: number; before: string | null; forced?: true | undefined }>(
  moves: readonly Move[],
  commitOf: (move: Move) => string,
): Move[] {
  const last = moves.reduce((latest, { at }) => Math.max(latest, at), 0);
  const tied = moves.filter(({ at }) => at === last);
  const left = new Set(tied.map(({ before }) => before));
  const reached = new Set<string | null>(moves.map(commitOf));
  const candidates = tied.filter((move) => !left.has(commitOf(move)) || (move.forced && !reached.has(move.before)));
  return candidates.length > 0 ? candidates : tied;
}

/** What the pull request's newest announcements say that it is. A merge is final. */
export function newestOfPull(announcements: readonly SeenAnnouncement[]): SeenOf<"pull">[] {
  const all = ofKind(announcements, "pull");
  const merges = all.filter(({ state }) => state === "merged");
  return merges.length > 0 ? merges : newest(all, ({ head }) => head);
}

type PullRead = Pick<Position, "state" | "draft" | "baseRef" | "head" | "updatedAt">;

function pullLags(read: PullRead, announcements: readonly SeenAnnouncement[]): Lag[] {
  if (read.state === "merged") return [];
  const wasLeft = ofKind(announcements, "pull").some(({ before }) => before === read.head);
  return newestOfPull(announcements).flatMap((said) => {
    if ((["state", "draft", "baseRef", "head"] as const).every((key) => said[key] === read[key])) return [];
    if (read.updatedAt < said.at || said.state === "merged") return lag(said, KEEP_ANNOUNCEMENTS_MS);
    return read.updatedAt === said.at || (wasLeft && read.head !== said.head) ? lag(said, DOUBT_MS) : [];
  });
}

/**
 * The pull request's state and head for a claim: the read, or the newest announcement if the read lags or was not made.
 */
export function latestOfPull(
  read: PullRead | undefined,
  announcements: readonly SeenAnnouncement[],
  record: PullRequestRecord,
  now: number,
): PullRead | SeenOf<"pull"> | undefined {
  if (read !== undefined && pullLags(read, announcements).every(({ until }) => now >= until)) return read;
  const announced = newestOfPull(announcements);
  return announced.find((said) => isAtRevision(record, said)) ?? announced[0];
}

function ancestry(tip: string, descendsFrom: string): Lag["unless"] {
  return tip === NO_COMMIT || descendsFrom === NO_COMMIT ? undefined : { tip, descendsFrom };
}

/** A push's time is the repository's latest push of all, so the chain of commits is asked as well as the clock. */
function pushLags(tip: string, pushes: readonly SeenOf<"push">[]): Lag[] {
  const arrivals = new Map<string, number>();
  for (const { before, after } of pushes) {
    arrivals.set(before, (arrivals.get(before) ?? 0) - 1);
    arrivals.set(after, (arrivals.get(after) ?? 0) + 1);
  }
  const isEnd = (commit: string): boolean => (arrivals.get(commit) ?? 0) > 0;
  const last = newest(pushes, ({ after }) => after);
  const ends = isEnd(tip) || !arrivals.has(tip) ? [] : pushes.filter(({ after }) => isEnd(after));
  const wasLeft = arrivals.has(tip) && !isEnd(tip) && last.every(({ after }) => after !== tip);
  const ahead = [...new Set([...last, ...ends])].filter(({ after }) => after !== tip);
  // What a forced push dropped can descend from the new tip, and so pass for a later commit.
  const rewinds = ahead.length > 0 || !isEnd(tip) ? pushes.filter(({ forced }) => forced) : [];
  return [
    ...ahead.map((push) =>
      wasLeft
        ? lag(push, last.includes(push) && isEnd(push.after) ? KEEP_ANNOUNCEMENTS_MS : DOUBT_MS)
        : lag(push, DOUBT_MS, arrivals.has(tip) && !isEnd(tip) ? undefined : ancestry(tip, push.after)),
    ),
    ...rewinds.map((push) => lag(push, DOUBT_MS)),
  ];
}

function pushesTo(ref: string, announcements: readonly SeenAnnouncement[]): SeenOf<"push">[] {
  return ofKind(announcements, "push").filter((push) => push.ref === ref);
}

/** `tip` is `NO_COMMIT` where GitHub shows no such branch. */
export function branchLags(ref: string, tip: string, announcements: readonly SeenAnnouncement[], now: number): Lag[] {
  const pushes = pushesTo(ref, announcements);
  const pushed = new Set(pushes.flatMap(({ before, after }) => [before, after]));
  const lacking = ofKind(announcements, "commit")
    .filter((said) => said.ref === ref && said.commit !== tip && !pushed.has(said.commit))
    .map((said) => {
      // A forced push may have dropped it, and a merge queue's push does not name all the commits that it lands.
      const stays = said.source === "merge" && !pushes.some(({ forced }) => forced);
      return lag(said, stays ? KEEP_ANNOUNCEMENTS_MS : DOUBT_MS, ancestry(tip, said.commit));
    });
  return [...pushLags(tip, pushes), ...lacking].filter(({ until }) => now < until);
}

/** A push to the head's branch is announced before the pull request follows it. */
function headLags({ head, headRef, fork, updatedAt }: Position, announcements: readonly SeenAnnouncement[]): Lag[] {
  const pushes = fork ? [] : pushesTo(headRef, announcements);
  if (!pushes.some(({ at, before }) => before === head || at >= updatedAt)) return [];
  const last = newest(pushes, ({ after }) => after);
  return last.filter(({ after }) => after !== head).map((push) => lag(push, DOUBT_MS));
}

export function positionLags(read: Position, announcements: readonly SeenAnnouncement[], now: number): Lag[] {
  const open = read.state === "open";
  return [
    ...pullLags(read, announcements),
    ...branchLags(read.defaultBranch, read.defaultTip, announcements, now),
    ...(open && read.baseRef !== read.defaultBranch ? branchLags(read.baseRef, read.base, announcements, now) : []),
    ...(open ? headLags(read, announcements) : []),
  ].filter(({ until }) => now < until);
}

/** For facts that were read some time ago. A doubt that has run out since then has not made them any newer. */
export function storedPositionLags(stored: Position, announcements: readonly SeenAnnouncement[]): Lag[] {
  return positionLags(stored, announcements, -Infinity);
}

/** A command is judged on all that came before it, also where the webhooks of that are still on their way. */
function reviewLags({ reviews, updatedAt, bot }: PullFacts, announcements: readonly SeenAnnouncement[]): Lag[] {
  const verdicts = new Map(reviews.map(({ id, verdict }) => [id, verdict]));
  return [
    ...ofKind(announcements, "review")
      .filter(({ id, dismissed }) => (dismissed ? verdicts.get(id) !== "dismissed" : !verdicts.has(id)))
      .map((said) => lag(said, KEEP_ANNOUNCEMENTS_MS)),
    ...ofKind(announcements, "command")
      .filter(({ at }) => updatedAt < at)
      .map((said) => lag(said, bot ? DOUBT_MS : COMMAND_DOUBT_MS)),
  ];
}

function checkLags({ head, branchRules }: PullFacts, announcements: readonly SeenAnnouncement[]): Lag[] {
  return ofKind(announcements, "check").flatMap((said) => {
    const how = said.sha === head && branchRules ? checkLag(branchRules, said.result) : undefined;
    return how === undefined ? [] : lag(said, how === "older" ? KEEP_ANNOUNCEMENTS_MS : DOUBT_MS);
  });
}

/** `announcements` are those of the pull request, of its head commit, and of its head, base and default branches. */
export function lagsOf(
  facts: PullFacts,
  asked: { reviews: boolean },
  announcements: readonly SeenAnnouncement[],
  now: number,
): Lag[] {
  const reviews =
    facts.state === "open" && asked.reviews
      ? [...reviewLags(facts, announcements), ...checkLags(facts, announcements)]
      : [];
  return [...positionLags(facts, announcements, now), ...reviews.filter(({ until }) => now < until)];
}

/** What facts that were believed announce, so that no later read can go back behind them. */
export function announcedBy(facts: PullFacts, now: number): Announcement[] {
  const { state, draft, head, baseRef, base, defaultBranch, defaultTip, merge, updatedAt } = facts;
  const said: Announcement[] = [
    { kind: "pull", at: updatedAt, state, draft, baseRef, head, before: null },
    { kind: "commit", ref: defaultBranch, commit: defaultTip, source: "read" },
  ];
  if (state === "open" && baseRef !== defaultBranch)
    said.push({ kind: "commit", ref: baseRef, commit: base, source: "read" });
  for (const { id, verdict, submittedAt } of facts.reviews) {
    const dismissed = verdict === "dismissed";
    if (dismissed || now - submittedAt < KEEP_ANNOUNCEMENTS_MS) said.push({ kind: "review", id, dismissed });
  }
  for (const result of facts.branchRules?.results ?? [])
    if (result.state !== "passed") said.push({ kind: "check", sha: head, result });
  // Its holds are about to go, and whoever takes them must plan on top of it. It is not said again once it has
  // been forgotten, as the push that took it off the branch may be forgotten too.
  if (merge !== null && now - merge.at < KEEP_ANNOUNCEMENTS_MS / 2)
    said.push({ kind: "commit", ref: baseRef, commit: merge.commit, source: "merge" });
  return said;
}
