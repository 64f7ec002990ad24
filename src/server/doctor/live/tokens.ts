import { randomUUID } from "node:crypto";
import { z } from "zod";
import { plural } from "../../../domain/text/text.ts";
import type { PullContext, TrialContext } from "./context.ts";
import { Broken, explain, NotTried, refusalOf } from "./trial.ts";

const Reach = z.object({
  repository_selection: z.string().optional(),
  repositories: z.array(z.object({ id: z.int() })),
});

const FIRST = { retried: false };

/** Tokens are shared by scope, so each use gets a scope of its own: a run's for the API, and a module's for git. */
export async function tryTokens({ trial, scratch, throwaway }: TrialContext): Promise<PullContext["runTokens"]> {
  const { app, github } = scratch;
  const { owner, name } = github.repository;
  const working: PullContext["runTokens"] = {};
  const tryNewToken = (
    kind: keyof typeof working,
    mint: () => Promise<{ token: string } | undefined>,
    use: (token: string) => Promise<unknown>,
  ): Promise<boolean> =>
    trial.check(`token-${kind}`, async () => {
      const token = (await trial.write(mint))?.token;
      if (token === undefined)
        throw new Broken("GitHub refuses the App a token that reads this repository's contents.");
      // A token that is too new may get a 403 too, which would otherwise be final [R octokit/auth-app.js#589].
      const when = await trial.time(Date.now(), () =>
        use(token).catch((error: unknown) => Promise.reject(new Error(explain(error)))),
      );
      working[kind] = token;
      return `${when.replace(/^a/, "A")}.`;
    });
  await tryNewToken(
    "api",
    () => app.remote(github.repository, FIRST),
    (token) => scratch.withToken(token).request("GET /repos/{owner}/{repo}", { owner, repo: name }),
  );
  await tryNewToken(
    "git",
    () => app.moduleAccess(github.repository, [scratch.fullName], FIRST),
    (token) => throwaway.list(token),
  );
  await trial.check("token-refusal", async () => {
    const absent = [`${owner}/absent-${randomUUID()}`];
    const access = await trial.write(() => app.moduleAccess(github.repository, absent, FIRST));
    if (access !== undefined) throw new Broken("GitHub gave a token for a repository that does not exist.");
  });
  return working;
}

/** The App may write checks and the token was not given that, so only its scope can refuse this write. */
export async function tryTokenScope({ trial, scratch, runTokens, base }: PullContext): Promise<void> {
  await trial.check("token-scope", async () => {
    if (runTokens.api === undefined) throw new NotTried("No new token worked.");
    const { id, owner, name } = scratch.github.repository;
    const octokit = scratch.withToken(runTokens.api);
    const reach = await trial.read(async () =>
      Reach.parse((await octokit.request("GET /installation/repositories")).data),
    );
    const others = reach.repositories.filter((each) => each.id !== id).length;
    if (others > 0) throw new Broken(`It also reaches ${plural(others, "other")}.`);
    if (reach.repository_selection === "all") throw new Broken("It is for all of the installation's repositories.");
    const run = { owner, repo: name, name: "planlock/doctor-scope", head_sha: base, conclusion: "cancelled" as const };
    const refused = await trial.write(() =>
      refusalOf(octokit.request("POST /repos/{owner}/{repo}/check-runs", run), [403, 404]),
    );
    if (refused === undefined) throw new Broken("It wrote a check run.");
  });
}
