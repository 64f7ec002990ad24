import type { PullFacts } from "../core/facts.ts";
import { pullSubject, subjectKey, type Subject } from "../core/subject.ts";
import type { RepositoryApi } from "../github/app.ts";
import { currentChecks, publishCheck, type CheckRun } from "../github/checks.ts";
import { openPulls } from "../github/pulls.ts";
import { pullPath, repositoryPath } from "../views/addresses.ts";
import { CHECK_NAMES, sharedCheck, WORKING, type CheckViews } from "../views/checks.ts";
import { consoleUrl, type Services } from "./services.ts";

const CHECKS = ["apply", "plan"] as const;

const WITHDRAWN = {
  level: "withdrawn",
  title: "No open pull request is on this commit",
  summary: "Planlock judges the commit again when a pull request is on it.",
} as const;

/** The stored verdict can be of an earlier head or base, as when a pass had to wait for its turn to write. */
async function verdictFor(
  { store }: Services,
  github: RepositoryApi,
  { number, head, baseRef }: Pick<PullFacts, "number" | "head" | "baseRef">,
): Promise<CheckViews | undefined> {
  const verdict = await store.verdicts.read(pullSubject(github.repository.id, number));
  return verdict?.head === head && verdict.baseRef === baseRef ? verdict.checks : undefined;
}

/** Another pull request on the commit that has not been judged there yet counts as unfinished. */
async function verdictsOn(
  services: Services,
  github: RepositoryApi,
  sha: string,
  facts: PullFacts,
): Promise<Map<number, CheckViews>> {
  const others = (await openPulls(github)).filter(({ number }) => number !== facts.number);
  const verdicts = new Map<number, CheckViews>();
  for (const pull of [facts, ...others]) {
    if (pull.state !== "open" || pull.head !== sha) continue;
    verdicts.set(pull.number, (await verdictFor(services, github, pull)) ?? { plan: WORKING, apply: WORKING });
  }
  return verdicts;
}

/**
 * Green left on a commit would pass for the next pull request there, or for this one when it is reopened. The lock
 * keeps one pull request's pass from writing over a newer result of another's.
 */
async function publishCommit(services: Services, github: RepositoryApi, sha: string, facts: PullFacts): Promise<void> {
  const { repository } = github;
  await services.store.locks.exclusively(`checks:${repository.id}:${sha}`, async () => {
    const verdicts = await verdictsOn(services, github, sha, facts);
    const current = await currentChecks(github, sha);
    for (const check of CHECKS) {
      const name = CHECK_NAMES[check];
      const run = current.get(name);
      const shared = sharedCheck([...verdicts].map(([pull, views]) => ({ pull, view: views[check] })));
      const misleading =
        check === "apply" && run?.conclusion === "success" && !(facts.state === "merged" && facts.head === sha);
      if (shared === undefined && run?.conclusion !== null && !misleading) continue;
      const pull = shared?.pull ?? facts.number;
      const links = {
        externalId: subjectKey(pullSubject(repository.id, pull)),
        detailsUrl: consoleUrl(services, pullPath(repository, pull)) ?? services.app.pullUrl(repository, pull),
      };
      await publishCheck(github, sha, run, { name, ...links, ...(shared?.view ?? WITHDRAWN) });
    }
  });
}

/** `checks` is absent once the pull request is no longer open. */
export async function publishPullChecks(
  services: Services,
  github: RepositoryApi,
  facts: PullFacts,
  checks: CheckViews | undefined,
): Promise<void> {
  const { verdicts } = services.store;
  const subject = pullSubject(github.repository.id, facts.number);
  const earlier = await verdicts.read(subject);
  // The stored verdict is the only memory of the commit that was left, so that commit goes first.
  if (earlier !== undefined && earlier.head !== facts.head) await publishCommit(services, github, earlier.head, facts);
  await verdicts.save(subject, checks && { v: 1, head: facts.head, baseRef: facts.baseRef, checks });
  await publishCommit(services, github, facts.head, facts);
}

/** Whether GitHub shows a green check that `checks` would take away, on this head or on the one before it. */
export async function hasGreenToWithdraw(
  { store }: Services,
  github: RepositoryApi,
  facts: PullFacts,
  checks: CheckViews,
): Promise<boolean> {
  const earlier = await store.verdicts.read(pullSubject(github.repository.id, facts.number));
  const isGreen = (shown: Map<string, CheckRun>, check: keyof CheckViews): boolean =>
    shown.get(CHECK_NAMES[check])?.conclusion === "success";
  const left = earlier !== undefined && earlier.head !== facts.head;
  if (left && isGreen(await currentChecks(github, earlier.head), "apply")) return true;
  const shown = await currentChecks(github, facts.head);
  // Another pull request on the commit would publish the stored verdict.
  const wasGreen = (check: keyof CheckViews): boolean =>
    isGreen(shown, check) || (!left && earlier?.checks[check].level === "success");
  return CHECKS.some((check) => wasGreen(check) && checks[check].level !== "success");
}

/** An earlier pass may have stored the withdrawal and died before writing it, so `WORKING` is published again. */
export async function withdrawApplyCheck(services: Services, github: RepositoryApi, facts: PullFacts): Promise<void> {
  const shown = await verdictFor(services, github, facts);
  if (shown?.apply.level === "action-required" || shown?.apply.level === "failure") return;
  await publishPullChecks(services, github, facts, { plan: shown?.plan ?? WORKING, apply: WORKING });
}

export async function publishGroupChecks(
  services: Services,
  github: RepositoryApi,
  subject: Subject,
  sha: string,
  checks: CheckViews,
): Promise<void> {
  const current = await currentChecks(github, sha);
  for (const check of CHECKS) {
    const name = CHECK_NAMES[check];
    await publishCheck(github, sha, current.get(name), {
      name,
      externalId: subjectKey(subject),
      detailsUrl: consoleUrl(services, repositoryPath(github.repository)),
      ...checks[check],
    });
  }
}
