import { hash } from "node:crypto";

/**
 * A year's audit log over 5,000 stacks, made to be hard to search:
 * - `deployer` does a third of everything, but nothing in `prod`, and no apply of theirs fails.
 * - `prod/hot` has a tenth of the entries, and so has pull request 1.
 * - `retired` is used only in the first weeks. So is `seasonal`, but for one entry at the very end.
 */

const DAY_MS = 86_400_000;
const BATCH = 1000;
const counts = { add: 1, change: 2, destroy: 0, forget: 0, imports: 0, moves: 0, outputs: 1, invocations: 0 };
const hex = (text, length) => hash("sha256", String(text)).slice(0, length);

function eventsOfChange(index, share, at) {
  const pick = (what, among) => Number.parseInt(hex(`${what} ${index}`, 8), 16) % among;
  const areas = share < 0.08 ? ["retired", "seasonal"] : ["prod", "dev"];
  const area = areas[pick("area", 2)];
  const isHot = area === "prod" && pick("hot", 5) === 0;
  const number = pick("stack", share < 0.08 ? 250 : 2250);
  const stackId = isHot ? "prod/hot" : `${area}/team${number % 50}/service${number}@${number % 2 ? "eu" : "us"}`;
  const actor = area !== "prod" && pick("bot", 3) > 0 ? "deployer" : `person${pick("actor", 40)}`;
  const reviewer = `person${pick("reviewer", 40)}`;
  const pull = pick("pull", 10) === 0 ? 1 : 2 + (index >> 3);
  const ofPull = { v: 1, at, pull, head: hex(pull, 40) };
  const ofPlan = { ...ofPull, stackId, planId: hex(`plan ${index}`, 12) };
  const ofRun = { ...ofPlan, runId: hex(`run ${index}`, 12) };
  const fails = actor !== "deployer" && pick("fails", 4) === 0;
  return [
    { ...ofPlan, kind: pick("plan", 5) === 0 ? "plan-failed" : "planned", counts },
    { ...ofPlan, kind: "approved", actor: reviewer },
    { ...ofPull, kind: "command-accepted", actor, detail: "apply" },
    { ...ofPull, kind: "hold-taken", stackId, actor },
    { ...ofRun, kind: "apply-started", actor, approvers: [reviewer], counts, bundleDigest: hex(index, 64) },
    { ...ofRun, kind: fails ? "apply-failed" : "applied" },
    { ...ofPlan, kind: "probed", detail: "passed" },
    { ...ofPull, kind: "hold-released", stackId },
  ];
}

/** Appends `entries` entries, whose times run from `from` to `to`. */
export async function fillHistory(audit, repositoryId, { entries, from, to, firstChange = 0 }) {
  const changes = entries / 8;
  let batch = [];
  for (let index = 0; index < changes; index++) {
    const share = index === changes - 1 ? 0 : index / changes;
    batch.push(...eventsOfChange(firstChange + index, share, Math.round(from + ((to - from) * index) / changes)));
    if (index === changes - 1) batch.at(-1).stackId = "seasonal/team0/service0@us";
    if (batch.length < BATCH && index < changes - 1) continue;
    await audit.append(repositoryId, batch);
    batch = [];
  }
}

/** Every combination of these, as paths below a repository's in the operator API. */
export function questions({ entries, from, to }) {
  const times = [{}, { since: to - 7 * DAY_MS }, { before: from + 20 * DAY_MS }, { since: from, before: to - DAY_MS }];
  const shared = [
    ["prod/hot", "dev/team7/service7", "prod/**", "**/*@eu", "retired/**", "seasonal/**", "typo"].map((stack) => ({
      stack,
    })),
    ["deployer", "person7", "nobody"].map((person) => ({ person })),
    [1, 5000].map((pull) => ({ pull })),
    times.slice(1),
    [{ cursor: Math.round(entries * 0.6) }],
  ];
  const lists = {
    history: [...shared, ["failed", "running,failed,unknown"].map((outcome) => ({ outcome }))],
    audit: [...shared, ["apply-failed", "planned,approved,hold-taken,applied"].map((kind) => ({ kind }))],
  };
  return Object.entries(lists).flatMap(([path, choices]) =>
    choices
      .reduce((all, values) => all.flatMap((each) => [{}, ...values].map((value) => ({ ...each, ...value }))), [{}])
      .map((query) => `${path}?${new URLSearchParams({ ...query, order: "newest", limit: 100 })}`),
  );
}
