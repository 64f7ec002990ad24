import { randomUUID } from "node:crypto";
import { SignJWT } from "jose";
import type { Phase } from "../../config/operator/grants.ts";
import type { Identity } from "../../config/operator/identities.ts";
import { stackId } from "../../config/repository/stack-ids.ts";
import { poolOf } from "../../domain/runs/run.ts";
import type { Credentials } from "../../protocol/runs/identity.ts";
import type { StackTask } from "./grant.ts";
import type { SigningKey } from "../store/signing-keys.ts";

/** A verifier's clock may be behind the server's. */
const SKEW_SECONDS = 30;

export const CLAIMS = [
  ["iss", "sub", "aud", "iat", "nbf", "exp", "jti"],
  ["identity", "repository", "repository_id", "repository_owner", "stack", "phase", "pool", "run_id", "commit"],
  ["pull_request", "plan_id", "plan_digest"],
].flat();

/** All from the server's own records. */
export interface Bearer {
  issuer: string;
  subject: string;
  name: string;
  repository: { id: number; owner: string; name: string };
  pull: number | undefined;
  runId: string;
  task: StackTask;
  phase: Phase;
}

/** Every value is text, since several verifiers can match nothing else. */
function claimsOf({ issuer, subject, name, repository, pull, runId, task, phase }: Bearer): Record<string, string> {
  const { path, target, code } = task.stack;
  return {
    iss: issuer,
    sub: subject,
    identity: name,
    repository: `${repository.owner}/${repository.name}`,
    repository_id: String(repository.id),
    repository_owner: repository.owner,
    stack: stackId(path, target?.name ?? null),
    phase,
    pool: poolOf(task),
    run_id: runId,
    commit: code.head ?? code.base,
    ...(pull !== undefined && { pull_request: String(pull) }),
    ...(phase === "apply" && task.kind === "apply" && { plan_id: task.planId, plan_digest: task.bundleDigest }),
  };
}

export async function signTokens(
  { audience, aws, gcp, azure, vault, tokenTtlMs }: Identity,
  bearer: Bearer,
  { id, privateKey }: SigningKey,
  now: number,
): Promise<Omit<Credentials, "renewMs" | "machine">> {
  const { phase, pull, runId, subject } = bearer;
  const iat = Math.floor(now / 1000);
  const times = { iat, nbf: iat - SKEW_SECONDS, exp: iat + Math.ceil(tokenTtlMs / 1000) };
  const sign = (aud: string): Promise<string> =>
    new SignJWT({ ...claimsOf(bearer), ...times, aud, jti: randomUUID() })
      .setProtectedHeader({ alg: "RS256", typ: "JWT", kid: id })
      .sign(privateKey);

  const signed: Omit<Credentials, "renewMs" | "machine"> = {};
  if (aws?.roles[phase]) {
    // CloudTrail shows it with each call.
    const session = ["planlock", ...(pull === undefined ? [] : [`pr${pull}`]), runId].join("-");
    signed.aws = { token: await sign(aws.audience), role: aws.roles[phase], session };
  }
  if (gcp) signed.gcp = { token: await sign(gcp.audience), provider: gcp.provider, serviceAccount: gcp.roles[phase] };
  if (azure?.roles[phase]) {
    const { tenantId, subscriptionId } = azure;
    signed.azure = { token: await sign(azure.audience), tenantId, subscriptionId, clientId: azure.roles[phase] };
  }
  if (vault?.roles[phase]) {
    const { address, namespace, mount } = vault;
    signed.vault = { token: await sign(vault.audience), address, namespace, mount, role: vault.roles[phase] };
  }
  const token = audience === undefined ? Object.values(signed)[0]?.token : await sign(audience);
  return { ...signed, ...(token !== undefined && { own: { token, subject } }) };
}
