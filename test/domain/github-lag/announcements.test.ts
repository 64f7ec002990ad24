import { expect, test } from "vitest";
import {
  announcedBy,
  branchLags,
  DOUBT_MS,
  KEEP_ANNOUNCEMENTS_MS,
  lagsOf,
  storedPositionLags,
} from "../../../src/domain/github-lag/announcements.ts";
import { NO_BRANCH_RULES } from "../../support/samples.ts";

/** The smallest histories at the edges of the rule. test/domain/model tries random ones. Commits are A, B and C in a line. */

const descends = ({ tip, descendsFrom }) => tip >= descendsFrom;
const heardAt = (seenAt, said) => said.map((each) => ({ ...each, seenAt }));

/** How long the read is not believed. */
function waitFor(lags) {
  return Math.max(0, ...lags.filter(({ unless }) => !(unless && descends(unless))).map(({ until }) => until));
}

/** "AB1" is a push from A to B in second 1. */
function pushes(ref, text) {
  return text.split(" ").map(([before, after, second]) => {
    return { kind: "push", ref, before, after, at: Number(second) * 1000, ...(after < before && { forced: true }) };
  });
}

test.each([
  ["the tip that was announced", "AB1", "B", 0],
  ["a later tip whose webhook is still out", "AB1", "C", 0],
  ["the tip that a push replaced", "AB1", "A", KEEP_ANNOUNCEMENTS_MS],
  ["the last of two pushes in one second", "BC1 AB1", "C", 0],
  ["the first of two pushes in one second", "BC1 AB1", "B", KEEP_ANNOUNCEMENTS_MS],
  ["the tip that a forced push went back to", "CA2", "A", 0],
  ["a commit that a forced push dropped, though it descends from the new tip", "CA2", "B", DOUBT_MS],
  ["a commit that a forced push may have dropped in the same second", "AB1 CA1", "B", DOUBT_MS],
  ["a forced push back, in the second of the push that it undoes", "AB1 BC2 CB2", "B", DOUBT_MS],
  ["a forced push back, when the push before it has a later time", "BA2 AB3", "A", DOUBT_MS],
  ["the commit that it dropped, in that case", "BA2 AB3", "B", DOUBT_MS],
])("a branch is read at %s", (_, heard, tip, waits) => {
  expect(waitFor(branchLags("main", tip, heardAt(0, pushes("main", heard)), 0))).toBe(waits);
});

test.each([
  ["landed with another, in one push", "AC1", "C", 0],
  ["not shown yet", "", "A", KEEP_ANNOUNCEMENTS_MS],
  ["landed with another, and then forced away", "AC1 CA2", "A", DOUBT_MS],
])("a merge's commit B is %s", (_, pushed, tip, waits) => {
  const heard = [
    { kind: "commit", ref: "main", commit: "B", source: "merge" },
    ...(pushed ? pushes("main", pushed) : []),
  ];
  expect(waitFor(branchLags("main", tip, heardAt(0, heard), 0))).toBe(waits);
});

const FACTS = {
  state: "open",
  draft: false,
  fork: false,
  head: "A",
  headRef: "topic",
  baseRef: "main",
  base: "A",
  defaultBranch: "main",
  defaultTip: "A",
  updatedAt: 1000,
  merge: null,
  reviews: [],
  branchRules: null,
};
const review = (verdict) => ({ reviews: [{ id: 1, verdict, submittedAt: 0 }] });
const check = (id, state) => {
  const results = [{ kind: "run", id, name: "ci", appId: 1, state }];
  return { branchRules: { ...NO_BRANCH_RULES, checked: ["ci"], results } };
};
const lagsAfter = (heard, read) => lagsOf({ ...FACTS, ...read }, { reviews: true }, heardAt(0, heard), 0);

test.each([
  ["a push", {}, { head: "B", updatedAt: 2000 }],
  ["a merge", {}, { state: "merged" }],
  ["a move of the base", {}, { base: "B", defaultTip: "B" }],
  ["a request for changes", {}, review("changes-requested")],
  ["a dismissal", review("approved"), review("dismissed")],
  ["a failed check", check(1, "passed"), check(2, "failed")],
])("a read does not go back behind %s that an earlier read showed", (_, older, newer) => {
  const said = announcedBy({ ...FACTS, ...newer }, 0);
  expect(waitFor(lagsAfter(said, older))).toBeGreaterThan(0);
  expect(lagsAfter(said, newer)).toEqual([]);
});

test("a push to the head's branch holds up a head that is two pushes old, and not a newer one", () => {
  const heard = pushes("topic", "BC2");
  expect(waitFor(lagsAfter(heard, { head: "A" }))).toBe(DOUBT_MS);
  expect(lagsAfter(heard, { head: "D", updatedAt: 3000 })).toEqual([]);
});

test("the facts of a green check do not become current when a doubt about them runs out", () => {
  const heard = heardAt(0, announcedBy({ ...FACTS, draft: true }, 0));
  expect(lagsOf(FACTS, { reviews: true }, heard, DOUBT_MS)).toEqual([]);
  expect(storedPositionLags(FACTS, heard)).toHaveLength(1);
});

test("a merge is announced while it is new, and not again as it is forgotten, even if GitHub's clock is ahead", () => {
  const merged = { ...FACTS, state: "merged", merge: { commit: "B", at: 5000 } };
  const announces = (now) => announcedBy(merged, now).some(({ source }) => source === "merge");
  expect([announces(0), announces(KEEP_ANNOUNCEMENTS_MS)]).toEqual([true, false]);
});
