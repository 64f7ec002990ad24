import fc from "fast-check";
import { expect, test } from "vitest";
import { lagLeavesNoTrace, promisesHold } from "./histories.ts";
import { LAYOUTS } from "./layouts.ts";

/** `npm run simulate` sets both. */
const SEED = Number(process.env.PLANLOCK_MODEL_SEED ?? 20_261_225);
const HISTORIES = Number(process.env.PLANLOCK_MODEL_HISTORIES ?? 750);

const { flat, layers, waves } = LAYOUTS;
const ENDINGS = ["applied", "green", "wipe", "unlocked", "hold-orphaned", "hold-diverged", "merged-unapplied"];
const LAGS = ["pull", "tip", "reviews"].map((part) => `${part} older than a webhook`);

/** Promises are kept trivially by histories that get nowhere, so each kind names the situations that it must reach. */
const KINDS = [
  {
    name: "two stacks",
    share: 0.3,
    layout: flat,
    reaches: [...ENDINGS, "reused", "apply-failed", "apply-unknown", "destroy-allowed"],
  },
  {
    name: "layers",
    share: 0.12,
    layout: layers,
    reaches: [
      ...ENDINGS,
      "preview of a deferred stack",
      "applied in order",
      "applied on two approvals",
      "reader applied after its upstream",
      "reader applied after a change by hand",
      "green with a reader brought in",
    ],
  },
  {
    name: "waves",
    share: 0.12,
    layout: waves,
    reaches: [...ENDINGS, "probe failed", "later wave applied", "manual wave applied", "green after the last wave"],
  },
  {
    name: "branch rules and bots",
    share: 0.16,
    layout: flat,
    guarded: true,
    reaches: [
      "applied under a required check",
      "applied under required reviews",
      "bot planned on request",
      "agent's change applied",
    ],
  },
  {
    name: "lag",
    share: 0.2,
    layout: flat,
    guarded: true,
    lags: true,
    reaches: [
      ...LAGS,
      "head older than a webhook",
      "check older than a webhook",
      "read went backwards",
      "webhook late",
      "webhook out of order",
      "green withdrawn",
      "start held back",
      "applied",
    ],
  },
  {
    name: "restores",
    share: 0.16,
    layout: flat,
    restores: true,
    reaches: ["records repaired", "nothing to repair", "applied", "green", "unlocked"],
  },
  { name: "lag in waves", share: 0.04, layout: waves, lags: true, reaches: [...LAGS, "later wave applied"] },
  {
    name: "the same end with lag and without",
    share: 0.06,
    layout: layers,
    lags: true,
    property: lagLeavesNoTrace,
    reaches: [...LAGS, "applied"],
  },
];

test.each(KINDS)(
  "random histories: $name",
  ({ share, reaches, property = promisesHold, ...setting }) => {
    const tally = new Map();
    const numRuns = Math.ceil(HISTORIES * share);
    const result = fc.check(property(setting, tally), { seed: SEED, numRuns, includeErrorInReport: true });
    const again = `npm run simulate -- --histories ${HISTORIES} --seed ${SEED}`;
    if (result.failed) throw new Error(`To see this again: ${again}\n${fc.defaultReportMessage(result)}`);
    const counts = reaches.map((what) => [what, tally.get(what) ?? 0]);
    if (process.env.PLANLOCK_MODEL_SEED) console.log(`${numRuns} histories:`, Object.fromEntries(counts));
    else expect(counts.filter(([, count]) => count < 3)).toEqual([]);
  },
  Infinity,
);
