import { z } from "zod";
import type { Review } from "../../../domain/pulls/facts.ts";
import { changedFiles, readCodeOwners } from "../../github/branch-rules/owned-files.ts";
import { Login } from "../../github/client/api.ts";
import { unlessStatus } from "../../github/client/failures.ts";
import { readFacts } from "../../github/reads/pulls.ts";
import { MINIMAL_LOOKUPS, announces, type PullContext } from "./context.ts";
import { Broken, notTried } from "./trial.ts";

const Submitted = z.object({ id: z.number(), user: z.object({ login: Login }) });

export async function tryReviews({ trial, scratch, number, head, expected }: PullContext): Promise<void> {
  const { github, person } = scratch;
  let id: number | undefined;
  const expect = (action: string): void => {
    const dismissed = action === "dismissed";
    const matches = announces(
      number,
      (said) => said.kind === "review" && said.id === id && said.dismissed === dismissed,
    );
    expected.push({ assumption: "webhook-review", event: "pull_request_review", action, matches });
  };
  const shownAs = (verdict: Review["verdict"]): Promise<Review | undefined> =>
    trial.read(
      async () => {
        const { reviews } = await readFacts(github, number, { ...MINIMAL_LOOKUPS, reviews: true });
        return reviews.find((review) => review.id === id);
      },
      (review) => review?.verdict !== verdict && `your review does not read as ${verdict}`,
    );

  const isApproved = await trial.check("review", async () => {
    const before = await trial.read(() => person.now());
    const route = "POST /repos/{owner}/{repo}/pulls/{pull_number}/reviews";
    const submitted = await trial.write(async () =>
      Submitted.parse(await person.act(route, { pull_number: number, commit_id: head, event: "APPROVE" })),
    );
    id = submitted.id;
    expect("submitted");
    const review = await shownAs("approved");
    const after = await trial.read(() => person.now());
    if (review?.login !== submitted.user.login) throw new Broken("It reads as another person's.");
    if (review.commit !== head) throw new Broken("It names another commit.");
    if (review.submittedAt < before || review.submittedAt > after)
      throw new Broken("Its time is not when you gave it.");
  });
  if (!isApproved) return;

  await trial.check("review-decision", async () => {
    await trial.read(
      async () => {
        const facts = await readFacts(github, number, { ...MINIMAL_LOOKUPS, reviews: true, rulesAfter: 0 });
        const problems = [...(facts.branchRules?.unreadable.reviews ?? [])];
        problems.push(...(await readCodeOwners(github, facts.base)).problems);
        await changedFiles(github, facts, problems);
        return problems;
      },
      ([problem]) => problem !== undefined && problem.summary.replace(/\.$/, ""),
    );
  });

  await trial.check("review-dismissed", async () => {
    const route = "PUT /repos/{owner}/{repo}/pulls/{pull_number}/reviews/{review_id}/dismissals";
    const request = { pull_number: number, review_id: id, message: "Only a trial." };
    let attempts = 0;
    await trial
      .write(() => {
        const dismissing = github.api.call(route, request, z.unknown());
        // A second dismissal is refused, and the first may have landed unseen.
        return ++attempts === 1 ? dismissing : unlessStatus([422], dismissing);
      })
      .catch(notTried("The App could not dismiss it."));
    expect("dismissed");
    await shownAs("dismissed");
  });
}
