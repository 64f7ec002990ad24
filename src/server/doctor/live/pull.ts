import { z } from "zod";
import { code } from "../../../domain/text/text.ts";
import { repositoriesOf } from "../../github/accounts/installations.ts";
import { readBot } from "../../github/reads/bot-requesters.ts";
import { branchTip, descendsFrom } from "../../github/reads/branches.ts";
import { readLastPush } from "../../github/reads/last-push.ts";
import { openPulls, readPull } from "../../github/reads/pulls.ts";
import { openedBy } from "../../github/writes/issues.ts";
import { announces, type PullContext, type TrialContext } from "./context.ts";
import { Broken, explain, NotTried } from "./trial.ts";

const TEXT = {
  title: "planlock doctor --live: a throwaway pull request",
  body: "`planlock doctor --live` opened this between two branches of its own, and deletes them when it ends.",
};

/** The App opens it, because nobody may approve their own. */
export async function openPull(context: TrialContext): Promise<Omit<PullContext, "runTokens">> {
  const { trial, scratch, throwaway } = context;
  const { github, person } = scratch;
  const startedAt = await trial.read(() => person.now());
  const base = await throwaway.commit("Start a throwaway base");
  const head = await throwaway.commit("Change the throwaway file", base);
  try {
    await trial.write(() => throwaway.push("base", base));
    await trial.write(() => throwaway.push("head", head));
  } catch (error) {
    const remedy = "Your token needs Contents at read and write, and no ruleset may cover `planlock-doctor/*`.";
    throw new Broken(`${explain(error)} ${remedy}`);
  }
  const request = { ...TEXT, base: throwaway.base, head: throwaway.head };
  const { number } = await trial.write(async () => {
    const landed = (await openPulls(github)).find(({ headRef, fork }) => headRef === throwaway.head && !fork);
    return landed ?? github.api.call("POST /repos/{owner}/{repo}/pulls", request, z.object({ number: z.int() }));
  });
  return { ...context, number, startedAt, base, head, expected: [] };
}

export async function tryPull({ trial, scratch, throwaway, number, head, expected }: PullContext): Promise<void> {
  const { github, defaultBranch } = scratch;
  const matches = announces(number, (said) => said.kind === "pull" && said.state === "open" && said.head === head);
  expected.push({ assumption: "webhook-pull", event: "pull_request", action: "opened", matches });

  await trial.check("pull", async () => {
    const author = (await trial.read(() => github.login())).toLowerCase();
    const branches = { head, headRef: throwaway.head, baseRef: throwaway.base, defaultBranch };
    const wanted = { state: "open", author, byBot: true, fork: false, draft: false, ...branches };
    const pull = new Map(Object.entries(await trial.read(() => readPull(github, number))));
    for (const [field, value] of Object.entries(wanted)) {
      if (pull.get(field) !== value)
        throw new Broken(`Its ${field} reads as ${code(JSON.stringify(pull.get(field)))}, not ${code(String(value))}.`);
    }
    await trial.read(
      () => openPulls(github),
      (pulls) => !pulls.some((each) => each.number === number) && "it is not among the open pull requests",
    );
  });

  await trial.check("askers", async () => {
    const pull = await trial.read(() => readPull(github, number));
    const bot = await trial.read(() => readBot(github, { ...pull, byBot: true }, true));
    if (!bot?.askers) throw new Broken("GitHub does not show the App its timeline, its edits or its commits' authors.");
  });

  // An issue could never be deleted, and GitHub lists pull requests as issues too.
  await trial.check("creator", async () => {
    await trial.read(
      async () => openedBy(github, await github.login()),
      (issues) => !issues.some((each) => each.number === number) && "the list lacks the App's own pull request",
    );
  });
}

/** This process hears no webhooks. So lag is timed from the end of the push, which no webhook of it can precede by much. */
export async function tryPush(context: PullContext): Promise<void> {
  const { trial, scratch, throwaway, number, runTokens, head: earlier } = context;
  const { app, github, person } = scratch;
  const head = await throwaway.commit("Change it again", earlier);
  await trial.nextSecond();
  const before = await trial.read(() => person.now());
  await trial.write(() => throwaway.push("head", head));
  const pushedAt = Date.now();
  context.head = head;

  // Side by side, so that neither lag hides in the wait for the other.
  const lags = [
    trial.check("lag-api", async () => {
      const [pull, branch] = await Promise.all([
        trial.time(
          pushedAt,
          () => readPull(github, number),
          (seen) => seen.head !== head && "the pull request still has its old head",
        ),
        trial.time(
          pushedAt,
          () => branchTip(github, throwaway.head),
          (tip) => tip !== head && "the branch still has its old tip",
        ),
      ]);
      return `The pull request ${pull}, the branch ${branch}.`;
    }),
    trial.check("lag-git", async () => {
      const token = runTokens.git;
      if (token === undefined) throw new NotTried("No new token worked.");
      return `It did ${await trial.time(pushedAt, () => throwaway.fetchAfresh(token, head))}.`;
    }),
  ];
  await Promise.allSettled(lags);

  let shownAt = Infinity;
  await trial.check("updated-at", async () => {
    const pull = await trial.read(
      () => readPull(github, number),
      ({ updatedAt }) => updatedAt < before && "it is still from before the push",
    );
    shownAt = pull.updatedAt;
  });
  const matches = announces(number, (said) => {
    const isThePush = said.kind === "pull" && said.head === head && said.before === earlier;
    // A time that reads never reach would keep a server waiting for them.
    return isThePush && said.at >= before && said.at <= shownAt;
  });
  context.expected.push({ assumption: "webhook-pull", event: "pull_request", action: "synchronize", matches });

  await trial.check("compare", async () => {
    const descends = (tip: string, ancestor: string): Promise<boolean | undefined> =>
      trial.read(
        () => descendsFrom(github, tip, ancestor),
        (answer) => answer === undefined && "GitHub does not know both commits",
      );
    if (!(await descends(head, context.base))) throw new Broken("A commit does not descend from its own ancestor.");
    if (await descends(earlier, head)) throw new Broken("A commit descends from its own child.");
  });

  await trial.check("last-push", async () => {
    const push = await trial.read(
      async () => readLastPush(github, { ...(await readPull(github, number)), head }),
      (seen) => seen === null && "the branch's activity does not show it",
    );
    if (!push?.by) throw new Broken("It names nobody.");
    if (push.at < before) throw new Broken("Its time is from before it.");
    return `It names ${code(push.by)}.`;
  });

  await trial.check("pushed-at", async () => {
    const { id, installationId } = github.repository;
    await trial.read(
      async () => (await repositoriesOf(app, installationId)).find((each) => each.id === id)?.pushedAt ?? "",
      (time) => !(Date.parse(time) >= before) && "it is still from before the push",
    );
  });
}
