import { matchesRepository } from "../../config/operator/allowlist.ts";
import { coversStack, type Phase } from "../../config/operator/grants.ts";
import { type Cloud, CLOUD_OF, CLOUDS, type Identity } from "../../config/operator/identities.ts";
import type { OperatorSettings } from "../../config/operator/operator.ts";
import { stackId } from "../../config/repository/stack-ids.ts";
import type { Task } from "../../domain/runs/run.ts";
import type { Stack } from "../../domain/stacks/stack.ts";
import type { Problem } from "../../domain/text/problem.ts";
import { code, some } from "../../domain/text/text.ts";
import { stackInSubject } from "./subject.ts";
import { patternsAdmit, stackPatterns } from "./subject-patterns.ts";

export type StackTask = Exclude<Task, { kind: "discover" }>;

/** Each cloud's tools would take one of these in place of the identity, without a word. */
const RIVALS: Readonly<Record<Cloud, RegExp>> = {
  aws: /^AWS_(ACCESS_KEY(_ID)?|ROLE_ARN|WEB_IDENTITY_TOKEN(_FILE)?)$/,
  gcp: /^(GOOGLE_((APPLICATION_)?CREDENTIALS|OAUTH_ACCESS_TOKEN|CLOUD_KEYFILE_JSON)|GCLOUD_KEYFILE_JSON)$/,
  azure: /^ARM_((CLIENT_(ID|SECRET)|OIDC_TOKEN)(_FILE_PATH)?|CLIENT_CERTIFICATE(_PATH)?|OIDC_REQUEST_(URL|TOKEN))$/,
  vault: /^VAULT_TOKEN$/,
};

/** Whose secrets and pool the run has. Only an apply is not `plan`. */
export function phaseOf({ kind }: Pick<Task, "kind">): Phase {
  return kind === "apply" ? "apply" : "plan";
}

function obstacle(name: string, identity: Identity, { settings, rules }: Stack, phase: Phase): Problem | undefined {
  const [allowed, pool] = [identity.pools?.[phase], rules.pools[phase]];
  if (allowed !== undefined && allowed !== pool) {
    return {
      summary: `The identity ${code(name)} is for the pool ${code(allowed)}, and the stack's ${phase} runs in ${code(pool)}.`,
      remedy: "Change `pool` in planlock.yml on the default branch, or ask the operator to change its `pools`.",
    };
  }
  const { envValues, env, planEnv, applyEnv } = settings;
  const { machine } = identity;
  const clouds = CLOUDS.filter((cloud) => identity[cloud] !== undefined || (machine && CLOUD_OF[machine] === cloud));
  const rivals = Object.keys({ ...envValues, ...env, ...(phase === "plan" ? planEnv : applyEnv) })
    // It picks one of a machine's managed identities.
    .filter((variable) => machine !== "azure-vm" || variable !== "ARM_CLIENT_ID")
    .filter((variable) => clouds.some((cloud) => RIVALS[cloud].test(variable)));
  if (rivals.length === 0) return undefined;
  return {
    summary: `The stack's ${phase} is given ${some(rivals)}, which would be used in place of the identity ${code(name)}.`,
    remedy:
      "Take that away in planlock.yml (for an existing stack, on the default branch): remove it, or set it to `null`.",
  };
}

/**
 * AWS and Azure see only a subject and an audience, and a policy cannot state a pool or every glob. So no token is
 * signed that the policy of another identity would admit, unless the run could have had that identity too.
 */
function lookalike(
  name: string,
  own: Identity,
  others: readonly Identity[],
  stack: Stack,
  phase: Phase,
): Problem | undefined {
  const audiences = [own.audience, ...CLOUDS.map((cloud) => own[cloud]?.audience)];
  const inSubject = stackInSubject(stack.path, stack.target?.name ?? null);
  const passesFor = (other: Identity, cloud: "aws" | "azure"): boolean => {
    const theirs = other[cloud];
    if (theirs === undefined || !audiences.includes(theirs.audience) || !other.phases.includes(phase)) return false;
    if (theirs.roles[phase] === own[cloud]?.roles[phase]) return false;
    if (!coversStack(other, stack)) return cloud === "aws" && patternsAdmit(stackPatterns(other.stacks), inSubject);
    return other.pools !== undefined && other.pools[phase] !== stack.rules.pools[phase];
  };
  const cloud = (["aws", "azure"] as const).find((each) => others.some((other) => passesFor(other, each)));
  return (
    cloud && {
      summary: `A token of the identity ${code(name)} would also pass for another, which the stack's ${phase} is not granted.`,
      remedy: `Ask the operator to give each its own ${code(`${cloud}.audience`)}. \`planlock doctor\` names the two.`,
    }
  );
}

/** The identity that a run's stack names, if the operator's file grants it. Its `phases` may still leave the run out. */
export function grantFor(
  identities: OperatorSettings["identities"],
  repository: { owner: string; name: string },
  task: StackTask,
): { name: string; identity: Identity } | Problem {
  const { stack } = task;
  const name = stack.settings.identity ?? "";
  const identity = identities.get(name);
  // The same whether or not it exists, so that a repository cannot learn the names of another's.
  if (identity === undefined || !matchesRepository(identity.repos, repository) || !coversStack(identity, stack)) {
    return {
      summary: `No identity named ${code(name)} is granted to ${code(stackId(stack.path, stack.target?.name ?? null))}.`,
      remedy:
        "Correct `identity` in planlock.yml (for an existing stack, on the default branch), or ask the operator to " +
        "grant it to this repository and stack under `identities`, in the servers' file.",
    };
  }
  // A plan also fails for what would stop its apply, so that nobody approves it in vain.
  const judged: Phase[] = task.kind === "plan" && !task.preview ? ["plan", "apply"] : [phaseOf(task)];
  const granted = judged.filter((phase) => identity.phases.includes(phase));
  const others = [...identities.values()].filter((other) => matchesRepository(other.repos, repository));
  const problems = granted.flatMap(
    (phase) => obstacle(name, identity, stack, phase) ?? lookalike(name, identity, others, stack, phase) ?? [],
  );
  return problems[0] ?? { name, identity };
}
