import { code } from "../../domain/text/text.ts";

/** Something that an operator has to put right, and that has changed nothing. Its message has the cause and the remedy. */
export class UpgradeRefusal extends Error {
  constructor(cause: string, remedy: string) {
    super(`${cause} ${remedy} See docs/guides/upgrade.md.`);
  }
}

const EMPTY_REDIS = "empty this Redis with `FLUSHDB`";

export function unreadable(key: string, cause: string): UpgradeRefusal {
  return new UpgradeRefusal(
    `The import has stopped at the Redis key ${code(key)}, and has deleted nothing. ${cause.replace(/\s+/g, " ").replace(/\.?$/, ".")}`,
    "Repair the key, or to do without it, rename it to something that does not begin with `planlock:`. The import " +
      "then goes on by itself.",
  );
}

export function wrongType({ key, type }: { key: string; type: string }, expected: string): UpgradeRefusal {
  return unreadable(key, `It is a ${type}, where Planlock kept a ${expected}.`);
}

export function keepsChanging(key: string): UpgradeRefusal {
  return new UpgradeRefusal(
    `The database's copy of the Redis key ${code(key)} keeps differing from it, so the import has deleted nothing.`,
    "Stop the servers of the earlier release. The import then goes on by itself.",
  );
}

export function inTheWay(key: string, moved: string): UpgradeRefusal {
  return new UpgradeRefusal(
    `Redis has both ${code(key)} and ${code(moved)}, where an earlier import put the value that it had then.`,
    "Delete the one that you do not want.",
  );
}

export function lostInMidImport(): UpgradeRefusal {
  return new UpgradeRefusal(
    "The database has an unfinished import, and this Redis lacks the records that were being imported.",
    "Correct `REDIS_URL`, or restore Redis from its backup, and the import begins again. To start without the " +
      "records, point `DATABASE_URL` at an empty database.",
  );
}

export function takenByAnother(location: string, markerKey: string, isFinished: boolean): UpgradeRefusal {
  return isFinished
    ? new UpgradeRefusal(
        `This Redis's records have been imported into another database: ${location}.`,
        `Point \`DATABASE_URL\` at that one, or restore its backup into this one. To go on without them, ${EMPTY_REDIS}.`,
      )
    : new UpgradeRefusal(
        `This Redis's records are being imported into another database: ${location}.`,
        "Point `DATABASE_URL` at that one. To import them into this one instead, stop the servers that use the other, " +
          `and delete the Redis key ${code(markerKey)}.`,
      );
}

export function twoSetsOfRecords(cause: string): UpgradeRefusal {
  return new UpgradeRefusal(
    `${cause} Planlock does not merge the two, and has changed neither.`,
    "To use Redis's records, point `DATABASE_URL` at an empty database, and they are imported. To use the " +
      `database's, stop every server of the earlier release, and ${EMPTY_REDIS}.`,
  );
}
