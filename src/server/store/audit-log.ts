import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { z } from "zod";
import type { Keyring } from "../../config/environment/keyring.ts";
import type { AuditEvent } from "../../domain/audit/audit.ts";
import { ChainKeys, sha256, type Extent } from "../../protocol/audit/chain.ts";
import { ChainCheck, type Fault } from "../../protocol/audit/chain-check.ts";
import type { PageCursor } from "../../protocol/operator-api/replies.ts";
import { guessEnds, lastExpired, type StoredLine } from "./audit-ends.ts";
import { KEYS, type Write } from "./keys.ts";
import { flatten, runWrites } from "./writes.ts";

const PAGE_SIZE = 1000;
/** Most sweeps need only see that the oldest entry is not due. */
const FIRST_PAGE_SIZE = 10;
const MAX_CONFLICTS = 100;

const COMMIT = `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end ${runWrites(2)}`;

const READ = `return {redis.call('GET', KEYS[1]),
  redis.call('XRANGE', KEYS[2], ARGV[1], ARGV[2], 'COUNT', ARGV[3]),
  redis.call('XREVRANGE', KEYS[2], '+', '-', 'COUNT', 1)}`;

const Lines = z.array(
  z.tuple([z.string(), z.array(z.string())]).transform(([cursor, [, line = ""]]): StoredLine => ({ cursor, line })),
);
const ReadReply = z
  .tuple([z.string().nullable(), Lines, Lines])
  .transform(([head, lines, [final]]) => ({ head, lines, final }));

export interface Page {
  head: string | null;
  lines: StoredLine[];
  next: PageCursor | null;
}

/** Writes that continue the chain, provided that the stored head is still `head` when they are run. */
export interface Continuation {
  head: string;
  writes: Write[];
}

/** Each repository's chain. Only a head that verifies is ever signed again, so no server makes tampering look right. */
export class AuditLog {
  readonly #redis: Redis;
  readonly #keys: ChainKeys;

  constructor(redis: Redis, keys: Keyring) {
    this.#redis = redis;
    this.#keys = new ChainKeys(keys);
  }

  /** A broken log must not stop an installation. It goes on from an entry that says so, and fails verification. */
  async continuation(repositoryId: number, events: readonly AuditEvent[]): Promise<Continuation> {
    const { head: stored, lines, final } = await this.#read(repositoryId, 1);
    const at = events[0]?.at ?? Date.now();
    const head = this.#keys.openHead(stored, repositoryId);
    const broken = head === undefined && (stored !== null || final !== undefined);
    const extent: Extent = head ?? { repositoryId, begunAt: at, ...guessEnds(lines[0], final) };
    const notice: AuditEvent[] = broken ? [{ v: 1, at, pull: null, head: null, kind: "log-broken" }] : [];
    let { last } = extent;
    const writes = [...notice, ...events].map((event): Write => {
      const line = this.#keys.entryLine(repositoryId, last, event);
      last = { seq: last.seq + 1, hash: sha256(line) };
      return ["XADD", KEYS.audit(repositoryId), "*", "json", line];
    });
    return { head: stored ?? "", writes: [...writes, this.#headWrite({ ...extent, last })] };
  }

  /** For events that belong to no record. They are stored with `alongside` or not at all. */
  async append(repositoryId: number, events: readonly AuditEvent[], alongside: readonly Write[] = []): Promise<void> {
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const { head, writes } = await this.continuation(repositoryId, events);
      if (await this.#commit(repositoryId, head, [...writes, ...alongside])) return;
      await sleep(Math.random() * 5 * conflicts);
    }
    throw new Error("The audit log kept changing while it was being added to.");
  }

  /** The first page comes with the head of the same moment, and later pages stop where the log then ended. */
  async page(repositoryId: number, from?: PageCursor, size = PAGE_SIZE): Promise<Page> {
    const { head, lines, final } = await this.#read(repositoryId, size, from);
    if (from !== undefined && lines.shift()?.cursor !== from.after)
      throw new Error("Old entries were removed from the audit log while it was being read. Try again.");
    const [after, until] = [lines.at(-1)?.cursor, from?.until ?? final?.cursor];
    return {
      head,
      lines,
      next: after === undefined || until === undefined || after === until ? null : { after, until },
    };
  }

  /** Newest first, from just before the line at `before`. Nothing here is verified. */
  async latest(repositoryId: number, before: string | undefined): Promise<StoredLine[]> {
    const end = before === undefined ? "+" : `(${before}`;
    return Lines.parse(await this.#redis.xrevrange(KEYS.audit(repositoryId), end, "-", "COUNT", PAGE_SIZE));
  }

  /** Every line is to be given to `check`. */
  async open(repositoryId: number): Promise<{ check: ChainCheck; lines: AsyncIterable<StoredLine> }> {
    const first = await this.page(repositoryId, undefined, FIRST_PAGE_SIZE);
    return { check: new ChainCheck(this.#keys, first.head, { repositoryId }), lines: this.#from(repositoryId, first) };
  }

  /** Removes the entries from before `cutoff`, and has the newest key sign the head. Gives the faults that it met. */
  async trim(repositoryId: number, cutoff: number): Promise<Fault[]> {
    const { check, lines } = await this.open(repositoryId);
    const cut = await lastExpired(check, lines, cutoff);
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const stored = await this.#redis.get(KEYS.auditHead(repositoryId));
      const head = this.#keys.openHead(stored, repositoryId);
      if (stored === null || head === undefined || head.begunAt !== check.head?.begunAt) break;
      const due = cut !== undefined && cut.seq > head.trimmed.seq;
      if (!due && head.key === this.#keys.currentId) break;
      const writes: Write[] = due
        ? [
            ["XTRIM", KEYS.audit(repositoryId), "MINID", cut.cursor],
            ["XDEL", KEYS.audit(repositoryId), cut.cursor],
            this.#headWrite({ ...head, trimmed: { seq: cut.seq, hash: cut.hash } }),
          ]
        : [this.#headWrite(head)];
      if (await this.#commit(repositoryId, stored, writes)) break;
    }
    return check.faults;
  }

  async *#from(repositoryId: number, first: Page): AsyncIterable<StoredLine> {
    for (let page = first; ; page = await this.page(repositoryId, page.next)) {
      yield* page.lines;
      if (page.next === null) return;
    }
  }

  async #read(repositoryId: number, count: number, from?: PageCursor): Promise<z.infer<typeof ReadReply>> {
    const keys = [KEYS.auditHead(repositoryId), KEYS.audit(repositoryId)];
    return ReadReply.parse(await this.#redis.eval(READ, 2, ...keys, from?.after ?? "-", from?.until ?? "+", count));
  }

  #headWrite(extent: Extent): Write {
    return ["SET", KEYS.auditHead(extent.repositoryId), this.#keys.headLine(extent)];
  }

  async #commit(repositoryId: number, head: string, writes: readonly Write[]): Promise<boolean> {
    return (
      (await this.#redis.call("EVAL", [COMMIT, "1", KEYS.auditHead(repositoryId), head, ...flatten(writes)])) === 1
    );
  }
}
