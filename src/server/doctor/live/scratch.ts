import type { ProbotOctokit } from "probot";
import type { Environment } from "../../../config/environment/environment.ts";
import { ownToken } from "../../../config/environment/own-token.ts";
import { admission, DEFAULT_LIMITS } from "../../../config/operator/allowlist.ts";
import { refusal, type Checked } from "../../../domain/text/problem.ts";
import { code } from "../../../domain/text/text.ts";
import { readInstallationGrants } from "../../github/accounts/grants.ts";
import { repositoriesOf } from "../../github/accounts/installations.ts";
import type { GitHubApp, RepositoryApi } from "../../github/client/app.ts";
import { GitHubPaused, unlessStatus } from "../../github/client/failures.ts";
import { octokitClass } from "../../github/client/probot.ts";
import type { Usage } from "../../github/client/usage.ts";
import { branchTip, defaultBranchName } from "../../github/reads/branches.ts";
import { appOf } from "../github.ts";
import { readLocalSetup } from "../settings.ts";
import { Person } from "./person.ts";
import { explain, refusalOf, type Trial } from "./trial.ts";

/** The repository that the operator named, and both ways into it. */
export interface Scratch {
  /** With the env file's settings. */
  environment: Environment;
  app: GitHubApp;
  github: RepositoryApi;
  person: Person;
  fullName: string;
  cloneUrl: string;
  defaultBranch: string;
  /** Whether the operator's file lets a server act on it. */
  isListed: boolean;
  /** Of each reply to the installation, oldest first. */
  usage: Usage[];
  /** With no renewal and no second attempt, to see what one token can do. */
  withToken(token: string): InstanceType<typeof ProbotOctokit>;
}

function tokenRemedy(fullName: string): string {
  return (
    `Set \`GH_TOKEN\` to a fine-grained token for ${code(fullName)} alone, with Contents and Pull requests ` +
    "at read and write. Or run `gh auth login`."
  );
}

/** Reads only. */
export async function findScratch(given: Environment, fullName: string, trial: Trial): Promise<Checked<Scratch>> {
  const setup = await readLocalSetup(given);
  if (!setup.ok) return setup;
  if (setup.value.role === "worker")
    return refusal("A worker has no key of the App, which `--live` needs.", "Run it with a server's settings.");
  const { settings, operator, environment } = setup.value;
  const token = await ownToken(environment, settings.gitUrl);
  if (token === undefined)
    return refusal("The App cannot push, approve or merge, so `--live` needs a token of yours.", tokenRemedy(fullName));
  if (token.startsWith("ghs_"))
    return refusal("That token is an App's or a workflow's, and `--live` needs a person's.", tokenRemedy(fullName));

  const usage: Usage[] = [];
  const app = await appOf(settings, (each) => usage.push(each));
  const [owner, name] = fullName.toLowerCase().split("/");
  try {
    const installation = (await trial.read(() => readInstallationGrants(app))).find(
      ({ account, suspended_at }) => account?.login?.toLowerCase() === owner && !suspended_at,
    );
    const installed = installation ? await trial.read(() => repositoriesOf(app, installation.id)) : [];
    const repository = installed.find((each) => each.name.toLowerCase() === name);
    if (repository === undefined)
      return refusal(
        `The App cannot see ${code(fullName)}, or it is archived.`,
        "Add it to an installation that is not suspended.",
      );
    const admitted = admission(operator, repository);
    const github = app.repository(repository, admitted ?? { limits: DEFAULT_LIMITS, modules: [] });
    const defaultBranch = await trial.read(() => defaultBranchName(github));
    // An empty repository answers 409 [API git/get-ref].
    const tip = await trial.read(() => unlessStatus([409], branchTip(github, defaultBranch)));
    if (tip === undefined)
      return refusal(
        `${code(fullName)} is empty, so the first branch pushed would become its default branch.`,
        "Commit a README to it.",
      );
    const person = new Person(settings, token, repository);
    const refused = await trial.read(() => refusalOf(person.call("GET /repos/{owner}/{repo}"), [401, 403, 404]));
    if (refused !== undefined)
      return refusal(`GitHub answers ${refused} to your token for ${code(fullName)}.`, tokenRemedy(fullName));
    const Octokit = octokitClass(settings);
    const spelt = `${repository.owner}/${repository.name}`;
    return {
      ok: true,
      value: {
        environment,
        app,
        github,
        person,
        fullName: spelt,
        cloneUrl: `${settings.gitUrl}/${spelt}.git`,
        defaultBranch,
        isListed: admitted !== undefined,
        usage,
        withToken: (secret) => new Octokit({ auth: { token: secret } }),
      },
    };
  } catch (error) {
    const remedy = error instanceof GitHubPaused ? "Run this again after it." : "Run `planlock doctor`.";
    return refusal(`GitHub did not show ${code(fullName)}. ${explain(error)}`, remedy);
  }
}
