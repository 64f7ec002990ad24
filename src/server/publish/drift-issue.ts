import { hashOf } from "../../domain/collections/hash.ts";
import type { DriftRecord } from "../../domain/drift/record.ts";
import type { DriftReport } from "../../domain/drift/report.ts";
import { driftIssue } from "../comments/drift.ts";
import type { RepositoryApi } from "../github/client/app.ts";
import { statusOf } from "../github/client/failures.ts";
import { createIssue, editIssue, issuesBy } from "../github/writes/issues.ts";
import type { RepoServices } from "../services.ts";
import { tagged } from "./comments.ts";

const TAG = "drift";

const REFUSALS = new Map<number | undefined, string>([
  [410, "issues are turned off in this repository. Turn them on in its settings, under Features."],
  [403, "the App may not write issues. Give it `issues: write`, and accept that on the installation."],
]);

/**
 * Gives the number of the issue that is open afterwards. Anyone can paste the marker, so only the App's own issues are
 * searched, and always before one is made: a write that seemed to fail may have landed.
 */
async function write(github: RepositoryApi, report: DriftReport, known: number | null): Promise<number | null> {
  const { title, body } = driftIssue(report);
  const text = { title, body: tagged(TAG, body) };
  const [issue, ...repeats] = (await issuesBy(github, await github.login())).filter(
    (each) => each.number === known || each.body?.startsWith(tagged(TAG, "").trim()) === true,
  );
  for (const { number, state } of repeats) if (state === "open") await editIssue(github, number, { state: "closed" });
  const state = report.level === "clean" || report.level === "off" ? "closed" : "open";
  // A list that lags behind a reopening shows the issue as closed.
  const mayBeOpen = issue?.state === "open" || (issue?.number === known && state === "closed");
  if (!mayBeOpen && report.level !== "trouble") return null;
  if (issue === undefined) return (await createIssue(github, text)).number;
  if (issue.state !== state || issue.title !== title || issue.body?.trim() !== text.body)
    await editIssue(github, issue.number, { ...text, state });
  return state === "open" ? issue.number : null;
}

/** GitHub is looked at after each check, so an issue that someone closed or edited is put right then. */
export async function publishDrift(
  { log, github }: RepoServices,
  { issue, checks }: DriftRecord,
  report: DriftReport,
): Promise<DriftRecord["issue"]> {
  const shown = hashOf([report, Math.max(0, ...Object.values(checks).map(({ last }) => last?.at ?? 0))]);
  if (shown === issue.shown) return issue;
  if (report.level === "off" && issue.shown === null && issue.trouble === null) return issue;
  try {
    return { number: await write(github, report, issue.number), shown, trouble: null };
  } catch (error) {
    const refusal = REFUSALS.get(statusOf(error));
    if (refusal === undefined) throw error;
    const message = `The drift issue cannot be written: ${refusal}`;
    log.warn({ repository: `${github.repository.owner}/${github.repository.name}` }, message);
    return { ...issue, shown: null, trouble: { at: Date.now(), message } };
  }
}
