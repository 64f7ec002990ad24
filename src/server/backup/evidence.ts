import type { OwnComment } from "../../domain/github-lag/own-writes.ts";
import { unstartedSteps, type PullRequestRecord } from "../../domain/pulls/pull-request-record.ts";
import { readHoldMarker, type ShownMarker } from "../../protocol/holds/marker.ts";
import { ownCommentsSince } from "../github/writes/comments.ts";
import { answeredBy, SUMMARY_TAG, tagOf } from "../publish/comments.ts";
import type { RepoServices } from "../services.ts";

/** What the App's comments on one pull request say of its past. */
export interface Shown {
  /** More than one if a summary was posted twice. */
  markers: ShownMarker[];
  /** The ids of the commands that have an answer. */
  answered: Set<string>;
}

function add({ settings, github }: RepoServices, shown: Shown, pull: number, comment: OwnComment): void {
  const command = answeredBy(comment);
  if (command !== undefined) shown.answered.add(command);
  if (tagOf(comment) !== SUMMARY_TAG) return;
  const marker = readHoldMarker(settings.keys, { repositoryId: github.repository.id, pull }, comment.body);
  if (marker.marker !== undefined || marker.marks.length > 0 || !marker.intact) shown.markers.push(marker);
}

/** `listed` must be as GitHub gave them: an old database's memory of its own writes would hide newer ones. */
export function shownIn(services: RepoServices, pull: number, listed: readonly OwnComment[]): Shown {
  const shown: Shown = { markers: [], answered: new Set() };
  for (const comment of listed) add(services, shown, pull, comment);
  return shown;
}

/** By pull request, open or not. It takes one request for each 100 comments that were written or edited since. */
export async function shownSince(services: RepoServices, since: number): Promise<Map<number, Shown>> {
  const all = new Map<number, Shown>();
  for await (const comment of ownCommentsSince(services.github, since)) {
    const shown = all.get(comment.pull) ?? shownIn(services, comment.pull, []);
    all.set(comment.pull, shown);
    add(services, shown, comment.pull, comment);
  }
  return all;
}

/** The commands with an apply that may start at any moment. */
export function waitingCommands(record: PullRequestRecord): string[] {
  const waiting = unstartedSteps(record).map(({ command }) => command);
  return waiting.flatMap(({ id, progress }) => (progress.kind === "applying" && progress.marked ? id : []));
}
