import pLimit from "p-limit";
import { admission } from "../../config/operator/allowlist.ts";
import type { OperatorSettings } from "../../config/operator/operator.ts";
import { Config } from "../../config/repository/config.ts";
import { CONFIG_FILES, parseConfig, type RepositoryConfig } from "../../config/repository/repository.ts";
import { splitTarget } from "../../config/repository/stack-ids.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import { RULE_SETTINGS } from "../../domain/settings/rule-settings.ts";
import { DEFAULT_POOL } from "../../domain/stacks/pool.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code, didYouMean, some } from "../../domain/text/text.ts";
import type { InstallationGrants } from "../github/accounts/grants.ts";
import { repositoriesOf } from "../github/accounts/installations.ts";
import type { GitHubApp, RepositoryApi } from "../github/client/app.ts";
import { defaultBranchName } from "../github/reads/branches.ts";
import { readDefaultFile } from "../github/reads/files.ts";
import { failed, failures, unchecked, unreadable, warning, type Finding } from "./finding.ts";
import { accountOf } from "./grants.ts";
import { checkProtection } from "./protection.ts";

/** Each costs five requests or so, of the 5,000 an hour that the servers need too. */
const MAX_REPOSITORIES = 100;
const AT_ONCE = 5;

/** What a repository asks of a pool's workers. */
export interface Need {
  repository: string;
  pool: string;
  /** Those that Planlock does not download. */
  programs: string[];
}

export interface RepositoryReport {
  findings: Finding[];
  needs: Need[];
  /** Whether `needs` covers every repository that was meant. */
  isWhole: boolean;
  /** Where the App is installed, as GitHub spells each `OWNER/REPO`. */
  names?: string[];
}

async function readConfig(github: RepositoryApi): Promise<Checked<RepositoryConfig>> {
  const { owner, name } = github.repository;
  for (const file of CONFIG_FILES) {
    const bytes = await readDefaultFile(github, file);
    if (bytes !== undefined) return parseConfig(bytes, `${owner}/${name}/${file}`);
  }
  return { ok: true, value: {} };
}

/** The file's defaults, and what each of its entries makes of them. Finding the stacks themselves takes a checkout. */
function scopesOf(raw: RepositoryConfig): StackKeys[] {
  const config = new Config(raw);
  const entries = (raw.stacks ?? []).map((entry) => {
    const { path, target } = splitTarget(entry.path) ?? { path: entry.path, target: null };
    return { ...entry, ...config.keysFor(path, target) };
  });
  return [raw, ...entries];
}

function needsOf(repository: string, keys: StackKeys): Need[] {
  const { plan = DEFAULT_POOL, apply = DEFAULT_POOL } = keys.pool ?? {};
  const programs = keys.engine || keys.binary_version ? [] : [keys.binary ?? "tofu"];
  return [
    { repository, pool: plan, programs: keys.policies?.length ? [...programs, "conftest"] : programs },
    { repository, pool: apply, programs },
  ];
}

async function checkRepository(github: RepositoryApi, gitUrl: string): Promise<RepositoryReport> {
  const fullName = `${github.repository.owner}/${github.repository.name}`;
  try {
    const [config, defaultBranch] = [await readConfig(github), await defaultBranchName(github)];
    const findings = config.ok ? [] : failures(config.problems);
    const scopes = config.ok ? scopesOf(config.value) : [];
    const branches = config.ok
      ? scopes.flatMap((keys) => RULE_SETTINGS.applyBranches.valueIn(keys) ?? defaultBranch)
      : [defaultBranch];
    const byBranch = scopes.some((keys) => !RULE_SETTINGS.requireChecks.valueIn(keys));
    for (const branch of new Set(branches)) {
      const summary = `${code(branch)} in the \`apply_branches\` of ${code(fullName)} is a pattern.`;
      const pattern = unchecked(summary, "Make sure that a rule requires both checks on every branch that it matches.");
      findings.push(...(/[*?[{]/.test(branch) ? [pattern] : await checkProtection(github, branch, gitUrl, byBranch)));
    }
    return { findings, needs: scopes.flatMap((keys) => needsOf(fullName, keys)), isWhole: config.ok };
  } catch (error) {
    const what = `the planlock.yml and branches of ${code(fullName)}`;
    return { findings: [unreadable(what, error, "Grant it `contents: read`.")], needs: [], isWhole: false };
  }
}

export interface Scope {
  app: GitHubApp;
  installations: readonly InstallationGrants[];
  operator: OperatorSettings;
  gitUrl: string;
  /** `OWNER/REPO`, to look at that one alone. */
  only: string | undefined;
}

/** Like the server, it touches no repository that the operator has not listed. */
async function choose(scope: Scope): Promise<RepositoryReport & { chosen: RepositoryApi[] }> {
  const { app, installations, operator, only } = scope;
  const findings: Finding[] = [];
  const installed = new Map<string, RepositoryApi | undefined>();
  for (const installation of installations.filter(({ suspended_at }) => !suspended_at)) {
    const repositories = await repositoriesOf(app, installation.id).catch((error: unknown) => {
      findings.push(unreadable(`the repositories of ${accountOf(installation)}`, error, "Grant it `metadata: read`."));
      return [];
    });
    for (const repository of repositories) {
      const admitted = admission(operator, repository);
      installed.set(`${repository.owner}/${repository.name}`, admitted && app.repository(repository, admitted));
    }
  }
  const meant = [...installed.keys()].filter((name) => only === undefined || name.toLowerCase() === only.toLowerCase());
  const admitted = meant.flatMap((name) => installed.get(name) ?? []);
  const isWhole = findings.length === 0 && admitted.length <= MAX_REPOSITORIES;
  if (meant.length === 0 && isWhole) {
    const remedy = `Add it to an installation that is not suspended. ${didYouMean(only ?? "", [...installed.keys()])}`;
    findings.push(
      only === undefined
        ? failed("The App can see no repository.", "Install it on one, or add one to its installation.")
        : failed(`The App cannot see ${code(only)}.`, remedy.trim()),
    );
  } else if (admitted.length < meant.length) {
    const summary = `Planlock ignores ${some(meant.filter((name) => !installed.get(name)))}, where the App is installed.`;
    const remedy = "If that is not meant, add to `repos` in the operator's file.";
    findings.push((admitted.length === 0 ? failed : warning)(summary, remedy));
  }
  if (admitted.length > MAX_REPOSITORIES) {
    const summary = `${admitted.length - MAX_REPOSITORIES} more repositories are left out, to spare GitHub's rate limit.`;
    findings.push(unchecked(summary, "Name one, as in `planlock doctor OWNER/REPO`."));
  }
  return { findings, needs: [], isWhole, names: [...installed.keys()], chosen: admitted.slice(0, MAX_REPOSITORIES) };
}

export async function checkRepositories(scope: Scope): Promise<RepositoryReport> {
  const { chosen, ...choice } = await choose(scope);
  const reports = [...(await pLimit(AT_ONCE).map(chosen, (github) => checkRepository(github, scope.gitUrl))), choice];
  return {
    findings: reports.flatMap(({ findings }) => findings),
    needs: reports.flatMap(({ needs }) => needs),
    isWhole: reports.every(({ isWhole }) => isWhole),
    names: choice.names ?? [],
  };
}
