import type { Redis } from "ioredis";
import { Command } from "../../domain/commands/command.ts";
import type { Subject } from "../../domain/subjects/subject.ts";
import { KEYS, type Write } from "./keys.ts";
import { wakeWrite } from "./schedule.ts";
import { parseStored } from "./stored.ts";
import { commitWrites } from "./writes.ts";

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

  async read(subject: Subject): Promise<Command[]> {
    const key = KEYS.inbox(subject);
    return (await this.#redis.hvals(key)).map((json) => parseStored(Command, json, key));
  }

  removal(subject: Subject, commands: readonly Command[]): Write[] {
    return commands.map(({ id }) => ["HDEL", KEYS.inbox(subject), id]);
  }
}
