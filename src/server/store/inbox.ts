import type { Redis } from "ioredis";
import { Command } from "../../domain/commands/command.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS, type Write } from "./keys.ts";
import { wakeWrite } from "./schedule.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

/** The id of a command that a record has dropped is a field of the record's hash, and so lasts as long as the record. */
function forgottenField(id: string): string {
  return `command:${id}`;
}

export function forgottenCommandWrites(
  subject: Subject,
  before: readonly Command[],
  after: readonly Command[],
): Write[] {
  const kept = new Set(after.map(({ id }) => id));
  return before
    .filter(({ id }) => !kept.has(id))
    .map(({ id }) => ["HSET", KEYS.record(subject), forgottenField(id), ""]);
}

/** Commands on their way from a webhook to a record. */
export class Inbox {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async add(subject: Subject, command: Command): Promise<void> {
    const store: Write = ["HSETNX", KEYS.inbox(subject), command.id, JSON.stringify(command)];
    await commitWrites(this.#redis, [store, wakeWrite(subject)]);
  }

  /** Leaves out, and deletes, the redelivered commands that the record has answered and dropped. */
  async read(subject: Subject): Promise<Command[]> {
    const key = KEYS.inbox(subject);
    const commands = (await this.#redis.hvals(key)).map((json) => parseStored(Command, json, key));
    if (commands.length === 0) return [];
    const forgotten = await this.#redis.hmget(KEYS.record(subject), ...commands.map(({ id }) => forgottenField(id)));
    const repeats = commands.filter((_, index) => forgotten[index] !== null);
    if (repeats.length > 0) await commitWrites(this.#redis, this.removal(subject, repeats));
    return commands.filter((_, index) => forgotten[index] === null);
  }

  removal(subject: Subject, commands: readonly Command[]): Write[] {
    return commands.map(({ id }) => ["HDEL", KEYS.inbox(subject), id]);
  }
}
