import type { Environment, WorkerSettings } from "../../config/environment/environment.ts";
import type { OperatorSettings } from "../../config/operator/operator.ts";
import { groupBy } from "../../domain/collections/group-by.ts";
import type { Checked } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import type { WorkerRecord } from "../../protocol/queue/workers.ts";
import { isAtLeast, PROGRAMS } from "../../toolchain/tools.ts";
import { failed, failures, passed, unchecked, warning, type Finding } from "./finding.ts";
import type { Need } from "./repositories.ts";
import { workersNamed } from "./workers.ts";

const PRODUCTS = ["tofu", "terraform"];

type InstalledPrograms = Required<Pick<WorkerRecord, "binaries" | "versions">>;

/** What a worker's own machine has. `sandbox` is the kind that passed its trial run. */
export interface Machine extends InstalledPrograms {
  sandbox: Checked<string>;
}

/** The worker's code does this, and the command line passes it in: a server imports nothing of a worker. */
export type InspectMachine = (
  settings: WorkerSettings,
  operator: OperatorSettings,
  environment: Environment,
) => Promise<Machine>;

/** `place` ends a sentence, such as "on this machine". */
function judgePrograms(place: string, { binaries, versions }: InstalledPrograms, needs: readonly Need[]): Finding[] {
  const findings: Finding[] = [];
  const [git, { oldest }] = [versions.git, PROGRAMS.git];
  if (git === undefined || !isAtLeast(git, oldest))
    findings.push(
      failed(`Git is ${git ?? "missing"} ${place}.`, `Install ${oldest} or later on the worker's \`PATH\`.`),
    );
  for (const name of PRODUCTS.filter((each) => binaries.includes(each) && versions[each] === undefined))
    findings.push(
      failed(`${code(name)} does not run ${place}.`, `Try ${code(`${name} version`)} there, and reinstall it.`),
    );

  const hasProduct = PRODUCTS.some((name) => binaries.includes(name));
  const wanted = needs.length === 0 && !hasProduct ? ["tofu"] : needs.flatMap(({ programs }) => programs);
  for (const name of new Set(wanted.filter((each) => !binaries.includes(each)))) {
    const users = [...new Set(needs.filter(({ programs }) => programs.includes(name)).map((need) => need.repository))];
    const summary = `${code(name)} is missing ${place}${users.length === 0 ? "" : `, and ${some(users)} may ask for it`}.`;
    const pin =
      "Install it on the worker's `PATH`, unless each stack has another `binary`, or a version file pins one.";
    if (PRODUCTS.includes(name)) findings.push((hasProduct || users.length === 0 ? warning : failed)(summary, pin));
    else
      findings.push(failed(summary, `Install it there${name.startsWith("/") ? ", and list it in `binaries`" : ""}.`));
  }
  const found = binaries.map((name) => (versions[name] === undefined ? name : `${name} ${versions[name]}`));
  return findings.length > 0 ? findings : [passed(`Found ${place}: ${found.join(", ")}.`)];
}

/** A plan is applied only by the version that made it, which matters among the pools that a repository uses. */
function judgeAgreement(workers: readonly WorkerRecord[], needs: readonly Need[]): Finding[] {
  const repositories = new Set(needs.map(({ repository }) => repository));
  const summaries = PRODUCTS.flatMap((product) => {
    const poolsOf = (name: string): string[] =>
      needs
        .filter(({ repository, programs }) => repository === name && programs.includes(product))
        .map(({ pool }) => pool);
    return [...workers.map(({ pool }) => [pool]), ...[...repositories].map(poolsOf)].flatMap((pools) => {
      const peers = workers.filter(({ pool, versions }) => pools.includes(pool) && versions?.[product] !== undefined);
      if (new Set(peers.map(({ versions }) => versions?.[product])).size < 2) return [];
      const each = peers.map((worker) => `${worker.versions?.[product]} on ${code(worker.name)}`);
      return [`${code(product)} is ${each.join(", ")}. A plan that one makes, another cannot apply.`];
    });
  });
  return [...new Set(summaries)].map((summary) =>
    failed(summary, "Install one version on all, or pin `binary_version`."),
  );
}

function silent(workers: readonly WorkerRecord[]): Finding[] {
  if (workers.length === 0) return [];
  const remedy = "Run `planlock doctor` on its machine, with its settings. A worker of this release tells by itself.";
  return [unchecked(`Nothing is known yet of the programs of ${workersNamed(workers)}.`, remedy)];
}

function nobody(what: string): Finding[] {
  const remedy = "Start a worker, or run `planlock doctor` on its machine, with its settings.";
  return [unchecked(`No worker is running to tell of its ${what}.`, remedy)];
}

export function checkBinaries(
  machine: Machine | undefined,
  workers: readonly WorkerRecord[],
  needs: readonly Need[],
): Finding[] {
  const findings = workers.flatMap((worker) => {
    const { binaries, versions, pool } = worker;
    if (versions === undefined) return [];
    const own = needs.filter((need) => need.pool === pool);
    return judgePrograms(`on worker ${code(worker.name)}`, { binaries, versions }, own);
  });
  if (machine) findings.unshift(...judgePrograms("on this machine", machine, []));
  else if (workers.length === 0) return nobody("programs");
  const untold = workers.filter(({ versions }) => versions === undefined);
  return [...findings, ...judgeAgreement(workers, needs), ...silent(untold)];
}

function judgeSandbox(kind: string, place: string): Finding {
  if (kind !== "none") return passed(`The ${code(kind)} sandbox passed its trial run ${place}.`);
  return warning(
    `There is no sandbox ${place}, so any pull request can read the worker's files and secrets.`,
    "Take `sandbox: none` out of the operator's file. See docs/reference/sandbox.md.",
  );
}

export function checkNetworkLimit({ network, sandbox }: OperatorSettings): Finding[] {
  if (network.kind !== "host" || sandbox === "none") return [];
  const summary =
    "Runs have no network limit, so any pull request can reach the worker's cloud role, Redis and the database.";
  return [warning(summary, "Take `network: host` out of the operator's file. See docs/guides/network.md.")];
}

export function checkSandbox(machine: Machine | undefined, workers: readonly WorkerRecord[]): Finding[] {
  const byKind = groupBy(workers, ({ sandbox }) => sandbox);
  const findings = [...byKind].map(([kind, its]) => judgeSandbox(kind, `on ${workersNamed(its)}`));
  if (machine) {
    const { sandbox } = machine;
    findings.unshift(...(sandbox.ok ? [judgeSandbox(sandbox.value, "on this machine")] : failures(sandbox.problems)));
  } else if (workers.length === 0) return nobody("sandbox");
  return findings;
}
