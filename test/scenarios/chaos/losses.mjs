/** Compares Planlock's records with what was seen from outside. Only a worker's death excuses anything. */

function tally(keys) {
  const counts = new Map();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

/**
 * One sentence for each loss.
 *
 * - `applies`: `{pull, stack}` for each apply that reported itself.
 * - `earlier`: audit entries that were read before a fault. `audit`: the log at the end, and whether it `verifies`.
 * - `killedRuns`: the ids of the runs that a worker had when it was killed.
 * - `stored`: the ids of the runs that have a log, and of those that have a version.
 * - `output`: what the servers and workers logged.
 */
export function losses({ applies, earlier, audit, verifies, killedRuns, stored, output }) {
  const of = (...kinds) => audit.filter(({ kind }) => kinds.includes(kind));
  const kept = new Set(audit.map((entry) => JSON.stringify(entry)));
  const started = tally(of("apply-started").map(({ pull, stackId }) => `#${pull} ${stackId}`));
  const ended = new Set(of("applied", "apply-failed", "apply-unknown").map(({ runId }) => runId));
  const results = tally(of("applied").map(({ runId }) => runId));
  return [
    ...(verifies ? [] : ["The audit log does not verify."]),
    ...[...new Set(earlier.map((entry) => JSON.stringify(entry)))]
      .filter((entry) => !kept.has(entry))
      .map((entry) => `An audit entry is gone: ${entry}`),
    ...[...tally(applies.map(({ pull, stack }) => `#${pull} ${stack}`))]
      .filter(([key, times]) => times > (started.get(key) ?? 0))
      .map(([key]) => `An apply of ${key} is not in the audit log.`),
    ...of("apply-started")
      .filter(({ runId }) => !ended.has(runId))
      .map(({ runId }) => `Apply ${runId} has no outcome.`),
    ...of("apply-failed", "apply-unknown")
      .filter(({ runId }) => !killedRuns.has(runId))
      .map(({ kind, runId }) => `Apply ${runId} ended as ${kind}, though its worker lived.`),
    ...[...results].filter(([, times]) => times > 1).map(([runId]) => `Apply ${runId} has two results.`),
    ...Object.entries(stored).flatMap(([what, ids]) =>
      [...results.keys()].filter((runId) => !ids.has(runId)).map((runId) => `Apply ${runId} has no ${what}.`),
    ),
    ...output
      .split("\n")
      .filter((line) => /"outcome":"plan-unusable"|rebuilt from GitHub|is behind GitHub/.test(line))
      .map((line) => `A plan or a hold was missed: ${line}`),
  ];
}
