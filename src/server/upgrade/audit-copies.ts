import { isSame } from "../../domain/collections/json.ts";
import { ChainKeys } from "../../protocol/audit/chain.ts";
import { AuditLog } from "../store/audit-log.ts";
import { eachText, rowCopy, type Copy, type Reader } from "./copy.ts";

/** Nothing here is checked or signed again, so a chain verifies, or fails to, just as it did in Redis. */

const LINES_PER_PAGE = 500;

/** Planlock writes no NUL, so a line that has one was altered, and still is. No database stores it. */
function storable(line: string): string {
  return line.replaceAll("\0", "\uFFFD");
}

function pageCopy(repositoryId: number, first: number, lines: readonly string[]): Copy {
  const last = first + lines.length - 1;
  return {
    bytes: lines.reduce((sum, line) => sum + line.length, 0),
    async isStored({ sql }) {
      const ofPage = sql.selectFrom("audit_entries").select("line").where("repository_id", "=", repositoryId);
      const rows = await ofPage
        .where("position", ">=", first)
        .where("position", "<=", last)
        .orderBy("position")
        .execute();
      return isSame(
        rows.map(({ line }) => line),
        lines,
      );
    },
    store: (database, keys) => new AuditLog(database, new ChainKeys(keys)).adopt(repositoryId, first, lines),
  };
}

export const auditEntries: Reader = {
  type: "stream",
  isOpaque: true,
  async *copies(key) {
    for (let [position, from] = [1, "-"]; ;) {
      const entries = await key.redis.xrange(key.key, from, "+", "COUNT", LINES_PER_PAGE);
      const [lines, final] = [entries.map(([, [, line = ""]]) => storable(line)), entries.at(-1)];
      if (final === undefined) return;
      yield pageCopy(key.number(), position, lines);
      [position, from] = [position + lines.length, `(${final[0]}`];
    }
  },
};

export const auditHeads = eachText((key, line) =>
  rowCopy("audit_heads", { repository_id: key.number() }, { line: storable(line) }),
);
