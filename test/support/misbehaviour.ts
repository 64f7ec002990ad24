import type { StandIn } from "./github/stand-in.ts";

const CHOSEN = process.env.PLANLOCK_GITHUB_SEED || "1";
const SHOWN_LINES = 150;

interface Test {
  readonly name: string;
  readonly file: { readonly name: string };
}

/** The test's name is part of the seed, so a test that is run alone gets the rolls that it got in its file. */
export function misbehaveIn(test: Test, github: StandIn): void {
  github.misbehave(CHOSEN !== "off" && `${CHOSEN} ${test.name}`);
}

/** For a failed test: what GitHub was asked and what it did wrong, then how to run the test again. */
export function misbehaviourReport(test: Test, { traffic, mishaps }: StandIn): string {
  const lines = [
    ...mishaps.map(({ at, subject, what }) => ({ at, text: `! ${subject}: ${what}` })),
    ...traffic.map(({ at, method, path, status }) => ({ at, text: `  ${method} ${path} ${status}` })),
  ]
    .toSorted((left, right) => left.at - right.at)
    .slice(-SHOWN_LINES)
    .map(({ at, text }) => `${new Date(at).toISOString().slice(11, 23)} ${text}`);
  const pattern = test.name.replace(/[\\^$.*+?()[\]{}|']/g, ".");
  return [
    "The last requests to GitHub, with its misbehaviour marked by !:",
    ...lines,
    `GitHub's seed was ${CHOSEN}. Run this test again with the line below, or with the seed "off" for a GitHub that behaves.`,
    `PLANLOCK_GITHUB_SEED=${CHOSEN} npm test -- ${test.file.name} -t '${pattern}'`,
  ].join("\n");
}
