import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { admits } from "../../../support/aws-policy.mjs";
import { install } from "../../../support/installation.mjs";
import { answer, checks } from "../../../support/people.mjs";
import { newRepository } from "../../../support/repository.mjs";
import { scratch } from "../../../toolchain/scratch.ts";
import { startMoto } from "./moto.mjs";

const TIMEOUT_MS = 150_000;
const role = (phase: string) => `arn:aws:iam::123456789012:role/${phase}`;

/**
 * moto takes any token and any key, so this stands before it and does what IAM would: it verifies a token through the
 * issuer's discovery, holds it to the role's trust policy, and lets only the apply's role write.
 */
async function startIam(moto: string, issuer: string, policies: Record<string, object>) {
  const { jwks_uri } = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
  const keys = createRemoteJWKSet(new URL(jwks_uri));
  const [roleOfKey, assumed, writes, denied] = [new Map(), [], [], []];
  async function serve(incoming, response) {
    const { method, url, headers } = incoming;
    const body = await buffer(incoming);
    const form = new URLSearchParams(method === "POST" ? String(body) : "");
    const isAssuming = form.get("Action") === "AssumeRoleWithWebIdentity";
    const actor = roleOfKey.get(/Credential=(\w+)/.exec(headers.authorization ?? "")?.[1]);
    const isWrite = method === "PUT" || method === "DELETE";
    let isAllowed = isWrite ? actor === role("apply") : actor !== undefined;
    if (isWrite) writes.push(url.replace(/\?.*/, ""));
    if (isAssuming) {
      const { payload } = await jwtVerify(form.get("WebIdentityToken"), keys, { issuer, algorithms: ["RS256"] });
      isAllowed = admits(policies[form.get("RoleArn")], payload);
      assumed.push({ role: form.get("RoleArn"), session: form.get("RoleSessionName"), claims: payload });
    }
    if (!isAllowed) return (denied.push(`${method} ${url} as ${actor}`), response.writeHead(403).end());
    const [reply] = await once(request(moto + url, { method, headers }).end(body), "response");
    const content = await buffer(reply);
    if (isAssuming) roleOfKey.set(/<AccessKeyId>(\w+)/.exec(String(content))[1], form.get("RoleArn"));
    response.writeHead(reply.statusCode, reply.headers).end(content);
  }
  const server = createServer((...both) => void serve(...both));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, assumed, writes, denied };
}

const STACK = `
terraform {
  backend "s3" {
    bucket       = "states"
    key          = "prod.tfstate"
    use_lockfile = true
  }
}

data "aws_caller_identity" "planner" {}

resource "aws_s3_object" "note" {
  bucket  = "assets"
  key     = "planned-by"
  content = data.aws_caller_identity.planner.arn
}
`;

test("the AWS provider and backend plan under the plan role, and apply that plan under the apply role", async () => {
  const identity = {
    repos: ["acme/infra"],
    stacks: ["live/prod/**"],
    aws: { plan_role: role("plan"), apply_role: role("apply") },
  };
  const operator = { provider_mirror: process.env.PLANLOCK_TEST_AWS_MIRROR, identities: { "aws-prod": identity } };
  const moto = await startMoto(await scratch(), ["states", "assets"]);
  onTestFinished(moto.stop);
  const it = await install({ operator });
  onTestFinished(async () => {
    await it.workers[0].end();
    await it.stop();
  });
  const findings = JSON.parse((await it.cli(["doctor", "--json"], it.servers[0].env)).stdout);
  const policyOf = (arn) => JSON.parse(findings.find(({ summary }) => summary.includes(arn)).paste);
  const policies = Object.fromEntries([role("plan"), role("apply")].map((arn) => [arn, policyOf(arn)]));
  const iam = await startIam(moto.url, it.urls[0], policies);

  const env_values = {
    ...moto.fence,
    AWS_REGION: moto.region,
    AWS_ENDPOINT_URL: iam.url,
    AWS_ENDPOINT_URL_STS: iam.url,
  };
  const config = stringify({ binary: "terraform", identity: "aws-prod", env_values });
  const repo = await newRepository(it, { "planlock.yml": config }, "infra");
  const pull = await repo.open({ "live/prod/site/main.tf": STACK });
  await checks(pull, "success", "action_required", TIMEOUT_MS);
  await pull.review("reviewer", "APPROVED");
  expect([...new Set(iam.assumed.map((each) => each.role))]).toEqual([role("plan")]);
  expect(await answer(pull, await pull.comment("author", "/apply"), TIMEOUT_MS)).toContain("**Applied 1 stack**");

  const note = await moto.s3.getObject({ Bucket: "assets", Key: "planned-by" });
  expect(await note.Body.transformToString()).toMatch(/:assumed-role\/plan\/planlock-pr1-\w{12}$/);
  expect(iam.writes).toEqual(expect.arrayContaining(["/assets/planned-by", "/states/prod.tfstate"]));
  expect(iam.assumed.at(-1)).toMatchObject({
    role: role("apply"),
    claims: { sub: "repo:acme/infra:stack:live/prod/site:phase:apply", aud: "sts.amazonaws.com" },
  });
  expect([iam.denied, moto.strays]).toEqual([[], []]);
}, 600_000);
