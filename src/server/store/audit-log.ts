import type { AuditEvent } from "../../domain/audit/audit.ts";
import { sha256, type ChainKeys, type Extent } from "../../protocol/audit/chain.ts";
import { ChainCheck, type Fault } from "../../protocol/audit/chain-check.ts";
import type { PageCursor } from "../../protocol/operator-api/replies.ts";
import { inBatches, type Database } from "../database/database.ts";
import { guessEnds, lastExpired, type StoredLine } from "./audit-ends.ts";
import { indexLines } from "./audit-index.ts";
import { storable } from "./audit-keys.ts";
import { removeFrom, removeThrough } from "./audit-removal.ts";

const PAGE_SIZE = 1000;
/** Most sweeps need only see that the oldest entry is not due. */
const FIRST_PAGE_SIZE = 10;

export interface Page {
  head: string | null;
  lines: StoredLine[];
  next: PageCursor | null;
}

function stored({ position, line }: { position: number; line: string }): StoredLine {
  return { cursor: `${position}-0`, line };
}

function positionOf(cursor: string): number {
  return Number.parseInt(cursor, 10);
}

/** Each repository's chain. Only a head that verifies is ever signed again, so no server makes tampering look right. */
export class AuditLog {
  readonly #database: Database;
  readonly #keys: ChainKeys;

  constructor(database: Database, keys: ChainKeys) {
    this.#database = database;
    this.#keys = keys;
  }

  /** A broken log must not stop an installation. It goes on from an entry that says so, and fails verification. */
  async append(repositoryId: number, events: readonly AuditEvent[]): Promise<void> {
    const at = events[0]?.at;
    if (at === undefined) return;
    await this.#exclusively(repositoryId, async (log) => {
      const [headLine, final] = [await log.#head(repositoryId), await log.#end(repositoryId, "desc")];
      const head = this.#keys.openHead(headLine, repositoryId);
      const broken = head === undefined && (headLine !== null || final !== undefined);
      const extent: Extent = head ?? {
        repositoryId,
        begunAt: at,
        ...guessEnds(await log.#end(repositoryId, "asc"), final),
      };
      const notice: AuditEvent[] = broken ? [{ v: 1, at, pull: null, head: null, kind: "log-broken" }] : [];
      let { last } = extent;
      const after = Math.max(last.seq, positionOf(final?.cursor ?? "0"));
      const lines = [...notice, ...events].map((event) => {
        const line = this.#keys.entryLine(repositoryId, last, event);
        last = { seq: last.seq + 1, hash: sha256(line) };
        return line;
      });
      await log.#insert(repositoryId, after, lines);
      await log.#saveHead({ ...extent, last });
    });
  }

  /**
   * Stores lines that were signed elsewhere as they are, readable or not. They replace all from the position `first`
   * on, so a copy that was cut short can be made again from any place. No lines at 0 remove every entry.
   */
  adopt(repositoryId: number, first: number, lines: readonly string[]): Promise<void> {
    return this.#exclusively(repositoryId, async (log) => {
      await removeFrom(log.#database, repositoryId, first);
      await log.#insert(repositoryId, first - 1, lines.map(storable));
    });
  }

  /** Stores a head that was signed elsewhere, as it is. */
  async adoptHead(repositoryId: number, line: string): Promise<void> {
    const head = { repository_id: repositoryId, line: storable(line) };
    const insert = this.#database.sql.insertInto("audit_heads").values(head);
    await insert.onConflict((conflict) => conflict.column("repository_id").doUpdateSet({ line: head.line })).execute();
  }

  /** The first page comes with the head of the same moment, and later pages stop where the log then ended. */
  page(repositoryId: number, from?: PageCursor, size = PAGE_SIZE): Promise<Page> {
    return this.#exclusively(repositoryId, async (log) => {
      const until = from?.until ?? (await log.#end(repositoryId, "desc"))?.cursor;
      const between = log.#entries(repositoryId).where("position", ">=", positionOf(from?.after ?? "0"));
      const rows = await between
        .where("position", "<=", positionOf(until ?? "0"))
        .orderBy("position")
        .limit(size)
        .execute();
      const lines = rows.map(stored);
      if (from !== undefined && lines.shift()?.cursor !== from.after)
        throw new Error("Old entries were removed from the audit log while it was being read. Try again.");
      const after = lines.at(-1)?.cursor;
      const next = after === undefined || until === undefined || after === until ? null : { after, until };
      return { head: await log.#head(repositoryId), lines, next };
    });
  }

  /** Newest first, from just before the line at `before`. Nothing here is verified. */
  async latest(repositoryId: number, before: string | undefined): Promise<StoredLine[]> {
    const all = this.#entries(repositoryId).orderBy("position", "desc").limit(PAGE_SIZE);
    return (await (before === undefined ? all : all.where("position", "<", positionOf(before))).execute()).map(stored);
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
    await this.#exclusively(repositoryId, async (log) => {
      const head = this.#keys.openHead(await log.#head(repositoryId), repositoryId);
      if (head === undefined || head.begunAt !== check.head?.begunAt) return;
      if (cut !== undefined && cut.seq > head.trimmed.seq) {
        await removeThrough(log.#database, repositoryId, positionOf(cut.cursor));
        await log.#saveHead({ ...head, trimmed: { seq: cut.seq, hash: cut.hash } });
      } else if (head.key !== this.#keys.currentId) await log.#saveHead(head);
    });
    return check.faults;
  }

  async *#from(repositoryId: number, first: Page): AsyncIterable<StoredLine> {
    for (let page = first; ; page = await this.page(repositoryId, page.next)) {
      yield* page.lines;
      if (page.next === null) return;
    }
  }

  #exclusively<Result>(repositoryId: number, work: (log: AuditLog) => Promise<Result>): Promise<Result> {
    return this.#database.exclusive(`audit ${repositoryId}`, (inside) => work(new AuditLog(inside, this.#keys)));
  }

  #entries(repositoryId: number) {
    return this.#database.sql
      .selectFrom("audit_entries")
      .select(["position", "line"])
      .where("repository_id", "=", repositoryId);
  }

  async #end(repositoryId: number, order: "asc" | "desc"): Promise<StoredLine | undefined> {
    const row = await this.#entries(repositoryId).orderBy("position", order).limit(1).executeTakeFirst();
    return row && stored(row);
  }

  async #head(repositoryId: number): Promise<string | null> {
    const heads = this.#database.sql.selectFrom("audit_heads").select("line");
    return (await heads.where("repository_id", "=", repositoryId).executeTakeFirst())?.line ?? null;
  }

  async #insert(repositoryId: number, after: number, lines: readonly string[]): Promise<void> {
    const rows = lines.map((line, index) => ({ repository_id: repositoryId, position: after + index + 1, line }));
    for (const batch of inBatches(rows)) await this.#database.sql.insertInto("audit_entries").values(batch).execute();
    await indexLines(this.#database, repositoryId, rows);
  }

  #saveHead(extent: Extent): Promise<void> {
    return this.adoptHead(extent.repositoryId, this.#keys.headLine(extent));
  }
}
