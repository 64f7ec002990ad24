import type { AuditEvent } from "../../domain/audit/audit.ts";
import { sha256, type ChainKeys, type Extent } from "../../protocol/audit/chain.ts";
import { ChainCheck, type Fault } from "../../protocol/audit/chain-check.ts";
import type { PageCursor } from "../../protocol/operator-api/replies.ts";
import { inBatches, type Database } from "../database/database.ts";
import { inIndexOrder } from "../database/in-index-order.ts";
import { expiredCuts, guessEnds } from "./audit-ends.ts";
import { AuditHistory } from "./audit-history.ts";
import { indexLines } from "./audit-index.ts";
import { linesOf, type StoredLine } from "./audit-lines.ts";
import { firstPage, laterPage, PAGE_SIZE, TrimmedMeanwhile, type Page } from "./audit-pages.ts";
import { removeFrom, removeThrough } from "./audit-removal.ts";

/** Most sweeps need only see that the oldest entry is not due. */
const FIRST_PAGE_SIZE = 2;

/** Each repository's chain. Only a head that verifies is ever signed again, so no server makes tampering look right. */
export class AuditLog {
  readonly history: AuditHistory;
  readonly #database: Database;
  readonly #keys: ChainKeys;

  constructor(database: Database, keys: ChainKeys) {
    this.history = new AuditHistory(database, keys);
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
      const after = Math.max(last.seq, final?.position ?? 0);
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
      await log.#insert(repositoryId, first - 1, lines);
    });
  }

  /** Stores a head that was signed elsewhere, as it is. */
  async adoptHead(repositoryId: number, line: string): Promise<void> {
    const insert = this.#database.sql.insertInto("audit_heads").values({ repository_id: repositoryId, line });
    await insert.onConflict((conflict) => conflict.column("repository_id").doUpdateSet({ line })).execute();
  }

  page(repositoryId: number, from?: PageCursor): Promise<Page> {
    return inIndexOrder(this.#database, (inside) =>
      from ? laterPage(inside, repositoryId, from) : firstPage(inside, repositoryId, PAGE_SIZE),
    );
  }

  /** Every line is to be given to `check`. */
  async open(repositoryId: number): Promise<{ check: ChainCheck; lines: AsyncIterable<StoredLine> }> {
    const first = await firstPage(this.#database, repositoryId, FIRST_PAGE_SIZE);
    return { check: new ChainCheck(this.#keys, first.head, { repositoryId }), lines: this.#from(repositoryId, first) };
  }

  /** Removes the entries from before `cutoff`, and has the newest key sign the head. Gives the faults that it met. */
  async trim(repositoryId: number, cutoff: number): Promise<Fault[]> {
    const { check, lines } = await this.open(repositoryId);
    const cuts = await expiredCuts(check, lines, check.head === undefined ? -Infinity : cutoff).catch(
      (error: unknown) => (error instanceof TrimmedMeanwhile ? undefined : Promise.reject(error)),
    );
    // Another server was first.
    if (cuts === undefined) return this.trim(repositoryId, cutoff);
    const hasOldKey = check.head !== undefined && check.head.key !== this.#keys.currentId;
    for (const cut of cuts.length === 0 && hasOldKey ? [undefined] : cuts) {
      await this.#exclusively(repositoryId, async (log) => {
        const head = this.#keys.openHead(await log.#head(repositoryId), repositoryId);
        if (head === undefined || head.begunAt !== check.head?.begunAt) return;
        if (cut === undefined || cut.seq <= head.trimmed.seq) return log.#saveHead(head);
        await removeThrough(log.#database, repositoryId, cut.position);
        await log.#saveHead({ ...head, trimmed: { seq: cut.seq, hash: cut.hash } });
      });
    }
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

  #end(repositoryId: number, order: "asc" | "desc"): Promise<StoredLine | undefined> {
    return linesOf(this.#database, repositoryId).orderBy("position", order).limit(1).executeTakeFirst();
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
