import { Sha } from "../../../domain/stacks/stack.ts";
import { code } from "../../../domain/text/text.ts";
import { branchTip } from "../../github/reads/branches.ts";
import { readFacts, readPull } from "../../github/reads/pulls.ts";
import { MINIMAL_LOOKUPS, announces, type PullContext } from "./context.ts";
import { FILE } from "./throwaway.ts";
import { NotTried, refusalOf, notTried } from "./trial.ts";

/** A repository may allow any one of them. It answers 405 to the others. */
const METHODS = ["merge", "squash", "rebase"];

/** Anyone with write access can retarget the pull request, and a merge has no guard on its base. */
async function merge({ scratch: { github, person }, throwaway, number, head }: PullContext): Promise<void> {
  const { state, baseRef } = await readPull(github, number);
  if (baseRef !== throwaway.base) throw new NotTried(`Someone has retargeted it to ${code(baseRef)}.`);
  if (state === "merged") return;
  let merging: Promise<unknown> | undefined;
  for (const merge_method of METHODS) {
    const request = { pull_number: number, sha: head, merge_method };
    merging = person.act("PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge", request);
    if ((await refusalOf(merging, [405])) === undefined) return;
  }
  await merging;
}

export async function tryMerge(context: PullContext): Promise<void> {
  const { trial, scratch, throwaway, number, expected } = context;
  const { github } = scratch;
  const baseTip = (complaint: (tip: string | undefined) => string | false): Promise<string | undefined> =>
    trial.read(() => branchTip(github, throwaway.base), complaint);

  await trial.check("merge-commit", async () => {
    await trial.write(() => merge(context)).catch(notTried("It could not be merged into the throwaway base."));
    const matches = announces(number, (said) => said.kind === "pull" && said.state === "merged");
    expected.push({ assumption: "webhook-pull", event: "pull_request", action: "closed", matches });
    const tip = await baseTip((seen) => (seen ?? context.base) === context.base && "its base has not moved");
    const merged = (context.base = Sha.parse(tip));
    expected.push({
      assumption: "webhook-files",
      event: "push",
      action: null,
      matches: (effects) =>
        effects.some(
          (each) => each.kind === "branch" && each.push?.after === merged && each.push.paths?.includes(FILE),
        ),
    });
    // Where GitHub names no commit, Planlock takes the base's tip. So the two must differ for this to tell.
    await trial.read(() => throwaway.fetch(merged));
    const next = await throwaway.commit("Move the base on", merged);
    await trial.write(() => throwaway.push("base", next));
    context.base = next;
    await baseTip((seen) => seen !== context.base && "its base still has its old tip");
    await trial.read(
      () => readFacts(github, number, MINIMAL_LOOKUPS),
      (facts) => facts.merge?.commit !== merged && "it does not name the commit that its base gained",
    );
  });

  const { base, startedAt } = context;
  const matches = announces(
    undefined,
    (said) => said.kind === "push" && said.ref === throwaway.base && said.after === base && said.at >= startedAt,
  );
  expected.push({ assumption: "webhook-push", event: "push", action: null, matches });
}
