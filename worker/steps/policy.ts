import type { PolicyResult } from "../../src/domain/rollouts/rollout.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import { checkoutTree } from "../../src/discovery/git/tree.ts";
import { collect } from "../policy/collect.ts";
import { evaluate } from "../policy/evaluate.ts";
import { onlyErrors } from "../policy/report.ts";
import type { Facilities, Run } from "../runs/run.ts";

/** The policies come from git's objects, never from the checkout, which is the pull request's. */
export async function judgePlan(
  { rules: { policies }, code }: Stack,
  json: string,
  { remote, redactor, log, interruption: { signal } }: Run,
  { git, host, sandbox, keys }: Facilities,
): Promise<PolicyResult | null> {
  if (policies === null) return null;
  const commit = policies.commit ?? code.rules;
  log.write(`Evaluating the policies of ${commit}: ${policies.paths.join(", ")}`);
  const collected = await git.use(remote, signal, async (repository) => {
    await repository.fetch([commit]);
    const tree = await checkoutTree(repository, commit);
    return tree.ok ? { ...tree, value: await collect(tree.value, policies.paths) } : tree;
  });
  if (!collected.ok) return onlyErrors(...collected.problems.map(({ summary }) => summary));
  const site = { host, sandbox, keys, log, redactor, onErrorDetails: (text: string) => log.write(text) };
  const result = await evaluate(collected.value, json, site, signal);
  const lines = [
    `Policy rules passed: ${result.passed}`,
    ...result.denials.map((message) => `Denied: ${message}`),
    ...result.warnings.map((message) => `Warning: ${message}`),
    ...result.errors.map((message) => `Not evaluated: ${message}`),
  ];
  log.write(lines.join("\n"));
  return result;
}
