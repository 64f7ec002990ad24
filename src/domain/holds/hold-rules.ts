import type { Blocker } from "../blockers/blocker.ts";
import { waitsOn, type Hold, type RepositoryRecord } from "./repository-record.ts";

export function notHeld(repoRecord: RepositoryRecord, pull: number, hold: Hold | undefined): Blocker[] {
  if (hold === undefined) return [];
  const held = { holder: hold.pull, stack: hold.stackId };
  if (hold.status !== "held") return [{ code: `held-${hold.status}`, ...held }];
  return [{ code: waitsOn(repoRecord, hold.pull, pull) ? "held-deadlock" : "held", ...held }];
}
