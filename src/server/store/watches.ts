import { hash } from "node:crypto";
import { isSame } from "../../domain/collections/json.ts";
import { allHolds, type RepositoryRecord } from "../../domain/holds/repository-record.ts";
import { lastFound } from "../../domain/subjects/shared-fields.ts";
import { parseSubject, subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { baseRefOf, hasEnded, type SubjectRecord } from "../../domain/subjects/subject-record.ts";
import { inBatches, type Database } from "../database/database.ts";

/** An open subject lists the topics that concern it. A change to a topic wakes whoever lists it. */

export const EVERYONE = "everyone";

/** Names are hashed, as people choose them and an index takes only short values. */
function topic(kind: string, name: string): string {
  return `${kind} ${hash("sha256", name, "base64url").slice(0, 22)}`;
}

export function branchTopic(ref: string): string {
  return topic("branch", ref);
}

export function checkTopic(sha: string, name: string): string {
  return topic("check", `${sha} ${name.toLowerCase()}`);
}

function stackTopics(state: string, stackId: string | undefined): string[] {
  return [topic("state", state), ...(stackId === undefined ? [] : [topic("stack", stackId)])];
}

/** The fields that `topicsOf` reads. */
export const WATCHED_FIELDS = ["discovery", "revision", "head", "watchedChecks", "ending", "ended"];

/** While its stacks are being found, a subject has a run whose result wakes it anyway. */
function topicsOf(record: SubjectRecord): string[] {
  if (hasEnded(record)) return [];
  const { stacks: affected = [], upstreams = [] } = lastFound(record) ?? {};
  const stacks = [...affected, ...upstreams].flatMap(({ state, id }) => stackTopics(state, id));
  const checks =
    record.kind === "pull"
      ? (record.watchedChecks?.names ?? []).map((name) => checkTopic(record.revision?.head ?? "", name))
      : [];
  return [EVERYONE, branchTopic(baseRefOf(record) ?? ""), ...checks, ...stacks];
}

/** The topics that a change to the repository record touches. Holders are listed too: a closed one watches nothing. */
export function repoRecordChanges(
  before: RepositoryRecord,
  after: RepositoryRecord,
): { topics: string[]; holders: number[] } {
  if (before === after) return { topics: [], holders: [] };
  const changed = Object.entries(after.states).filter(([state, entry]) => !isSame(entry, before.states[state]));
  const topics = changed.flatMap(([state, { hold }]) =>
    stackTopics(state, (hold ?? before.states[state]?.hold)?.stackId),
  );
  const holders = changed.flatMap(([state]) => before.states[state]?.hold?.pull ?? []);
  // Who waits on whom shows only in a deadlock, and each pull request in one is a holder.
  if (!isSame(before.waits, after.waits)) holders.push(...allHolds(after).map(({ hold }) => hold.pull));
  return { topics: isSame(before.freezes, after.freezes) ? topics : [EVERYONE], holders: [...new Set(holders)] };
}

export class Watches {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The open subjects that list any of the topics. */
  async watching(repositoryId: number, topics: readonly string[] = [EVERYONE]): Promise<Subject[]> {
    const ofRepository = this.#database.sql
      .selectFrom("watches")
      .select("subject")
      .where("repository_id", "=", repositoryId);
    const keys = new Set<string>();
    for (const batch of inBatches(topics))
      for (const { subject } of await ofRepository.where("topic", "in", batch).execute()) keys.add(subject);
    return [...keys].flatMap((key) => parseSubject(key) ?? []);
  }

  /** Inside the transaction that saves the record. */
  async save(subject: Subject, record: SubjectRecord): Promise<void> {
    const [{ sql }, key] = [this.#database, subjectKey(subject)];
    const rows = await sql.selectFrom("watches").select("topic").where("subject", "=", key).execute();
    const [had, wanted] = [new Set(rows.map((row) => row.topic)), new Set(topicsOf(record))];
    for (const batch of inBatches([...had].filter((each) => !wanted.has(each))))
      await sql.deleteFrom("watches").where("subject", "=", key).where("topic", "in", batch).execute();
    for (const batch of inBatches([...wanted].filter((each) => !had.has(each)))) {
      const added = batch.map((each) => ({ repository_id: subject.repositoryId, topic: each, subject: key }));
      await sql.insertInto("watches").values(added).execute();
    }
  }
}
