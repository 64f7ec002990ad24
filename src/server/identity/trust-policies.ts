import { coversStack, type Phase } from "../../config/operator/grants.ts";
import type { Identity } from "../../config/operator/identities.ts";
import { isGlob, splitTarget } from "../../config/repository/stack-ids.ts";
import { code } from "../../domain/text/text.ts";
import { stackInSubject, subjectWith } from "./subject.ts";
import { stackPatterns } from "./subject-patterns.ts";

/** What makes a cloud trust one identity's tokens: a sentence, and the text to paste. */
export interface Trust {
  summary: string;
  paste: string;
}

export interface Trusted {
  issuer: string;
  name: string;
  identity: Identity;
  /** The identity's `repos`, in GitHub's letter case. */
  repos: readonly string[];
}

const json = (value: object): string => JSON.stringify(value, undefined, 2);
const command = (...lines: string[]): string => lines.join(" \\\n  ");

/** One role may serve both phases, and then has one policy. */
function byRole({ phases }: Identity, roles: Record<Phase, string | undefined>): [role: string, phases: Phase[]][] {
  const names = new Set(phases.flatMap((phase) => roles[phase] ?? []));
  return [...names].map((role) => [role, phases.filter((phase) => roles[phase] === role)]);
}

function forAws({ issuer, name, identity, repos }: Trusted): Trust[] {
  const { aws } = identity;
  if (aws === undefined) return [];
  const provider = issuer.replace(/^https?:\/\//, "");
  const { like, notLike } = stackPatterns(identity.stacks);
  const policies = byRole(identity, aws.roles).map(([role, phases]) => {
    const subjects = (stacks: readonly string[]): object => ({
      [`${provider}:sub`]: phases.flatMap((phase) =>
        repos.flatMap((repository) => stacks.map((stack) => subjectWith(repository, stack, phase))),
      ),
    });
    const statement = {
      Effect: "Allow",
      Principal: { Federated: role.replace(/:role\/.*/, () => `:oidc-provider/${provider}`) },
      Action: "sts:AssumeRoleWithWebIdentity",
      Condition: {
        StringEquals: { [`${provider}:aud`]: aws.audience },
        StringLike: subjects(like),
        ...(notLike.length > 0 && { StringNotLike: subjects(notLike) }),
      },
    };
    return {
      summary: `${code(name)}: the trust policy of ${code(role)}, for ${phases.join(" and ")}:`,
      paste: json({ Version: "2012-10-17", Statement: [statement] }),
    };
  });
  const paste = `aws iam create-open-id-connect-provider --url '${issuer}' --client-id-list '${aws.audience}'`;
  return [{ summary: `${code(name)}: each AWS account needs the issuer and this audience, once:`, paste }, ...policies];
}

/** `google.subject` takes 127 bytes, which `sub` can pass, so access is granted by the identity and the phase. */
function forGcp({ issuer, name, identity: { gcp, phases } }: Trusted): Trust[] {
  if (gcp === undefined) return [];
  const pool = gcp.provider.replace(/\/providers\/.*/, "");
  const mapping = [
    'google.subject=assertion.repository_id+":"+assertion.run_id',
    'attribute.grant=assertion.identity+":"+assertion.phase',
  ];
  const provider = [
    `gcloud iam workload-identity-pools create ${pool}`,
    command(
      `gcloud iam workload-identity-pools providers create-oidc ${gcp.provider}`,
      `--issuer-uri='${issuer}'`,
      `--attribute-mapping='${mapping.join(",")}'`,
    ),
  ];
  const bindings = phases.map((phase) => {
    const [account, member] = [
      gcp.roles[phase],
      `principalSet://iam.googleapis.com/${pool}/attribute.grant/${name}:${phase}`,
    ];
    if (account === undefined)
      return { summary: `${code(name)}: grant the ${phase}'s roles in GCP to this member:`, paste: member };
    return {
      summary: `${code(name)}: let the ${phase} act as ${code(account)}:`,
      paste: command(
        `gcloud iam service-accounts add-iam-policy-binding ${account}`,
        `--role=roles/iam.workloadIdentityUser --member='${member}'`,
      ),
    };
  });
  return [
    { summary: `${code(name)}: GCP needs the pool and its provider, once:`, paste: provider.join("\n") },
    ...bindings,
  ];
}

/** Azure matches a subject exactly, so it takes one credential for each stack and phase. */
function forAzure({ issuer, name, identity, repos }: Trusted): Trust[] {
  const { azure } = identity;
  if (azure === undefined) return [];
  const named = identity.stacks.flatMap((pattern) => {
    if (pattern.startsWith("!")) return [];
    const { path, target } = splitTarget(pattern) ?? { path: pattern, target: null };
    if (isGlob(pattern)) return "STACK";
    return coversStack(identity, { path, target: target === null ? null : { name: target } })
      ? stackInSubject(path, target)
      : [];
  });
  const repositories = new Set(repos.map((repository) => (isGlob(repository) ? "OWNER/REPO" : repository)));
  const pairs = [...repositories].flatMap((repository) => [...new Set(named)].map((stack) => ({ repository, stack })));
  return byRole(identity, azure.roles).map(([client, phases]) => {
    const commands = phases.flatMap((phase) =>
      pairs.map(({ repository, stack }) => {
        const subject = subjectWith(repository, stack, phase);
        const title = `${phase}-${repository}-${stack}`.replace(/[^\w-]+/g, "-").slice(0, 120);
        const parameters = JSON.stringify({ name: title, issuer, subject, audiences: [azure.audience] });
        return command(`az ad app federated-credential create --id ${client}`, `--parameters '${parameters}'`);
      }),
    );
    return {
      summary: `${code(name)}: Azure's client ${code(client)} needs one credential for each stack. Fill in any word in capitals, and write a target as \`DIR@TARGET\`:`,
      paste: commands.join("\n"),
    };
  });
}

function forVault({ issuer, name, identity }: Trusted): Trust[] {
  const { vault } = identity;
  if (vault === undefined) return [];
  const { mount, address } = vault;
  const flags = vault.namespace === undefined ? "" : ` -namespace=${vault.namespace}`;
  const method = [
    `vault auth enable${flags} -path=${mount} jwt`,
    `vault write${flags} auth/${mount}/config oidc_discovery_url='${issuer}' bound_issuer='${issuer}'`,
  ];
  const roles = byRole(identity, vault.roles).map(([role, phases]) => {
    const definition = {
      role_type: "jwt",
      user_claim: "sub",
      bound_audiences: [vault.audience],
      bound_claims: { identity: name, phase: phases },
      token_policies: [role],
      token_ttl: "15m",
    };
    return {
      summary: `${code(name)}: Vault's role for ${phases.join(" and ")}, which has the policy ${code(role)}:`,
      paste: `vault write${flags} auth/${mount}/role/${role} - <<'EOF'\n${json(definition)}\nEOF`,
    };
  });
  return [
    { summary: `${code(name)}: Vault at ${address} needs the issuer, once:`, paste: method.join("\n") },
    ...roles,
  ];
}

function forAudience({ issuer, name, identity: { audience, phases, stacks }, repos }: Trusted): Trust[] {
  if (audience === undefined) return [];
  const { like } = stackPatterns(stacks);
  const sub = phases.flatMap((phase) => repos.flatMap((repo) => like.map((stack) => subjectWith(repo, stack, phase))));
  return [
    {
      summary: `${code(name)}: a service should verify the signature and the expiry, and then these claims:`,
      paste: json({ iss: issuer, aud: audience, identity: name, sub }),
    },
  ];
}

export function trustPolicies(trusted: Trusted): Trust[] {
  return [forAws, forGcp, forAzure, forVault, forAudience].flatMap((policiesOf) => policiesOf(trusted));
}
