import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import {
  answer,
  approved,
  command,
  everythingSent,
  everythingStored,
  newRepository,
  planIdOf,
  resource,
  summary,
  until,
  useInstallation,
  value,
} from "../support/scenario.ts";
import { freePort } from "../support/installation.mjs";
import { scratch } from "../toolchain/scratch.ts";
import { publicPath } from "../worker/support/sandboxes.ts";
import { startVault } from "../worker/secrets/vault-server.ts";

const VAULT_PORT = await freePort();
const POD = await mkdtemp(join(tmpdir(), "pod-"));
const POD_ROLE = "arn:aws:iam::111111111111:role/pod";
const repos = ["acme/*"];
const identities = {
  prod: {
    repos,
    stacks: ["live/**"],
    token_ttl: "3s",
    audience: "my-service",
    aws: { plan_role: "arn:aws:iam::111111111111:role/plan", apply_role: "arn:aws:iam::111111111111:role/apply" },
  },
  vault: { repos, vault: { address: `http://127.0.0.1:${VAULT_PORT}`, plan_role: "reader", apply_role: "writer" } },
  pod: { repos, stacks: ["pod"], phases: ["apply"], pools: "pods", token_ttl: "3s", machine: "irsa" },
};
const it = useInstallation({ misbehaves: false, operator: { identities } });

afterAll(() => rm(POD, { recursive: true }));

/** A stack's code that waits, and meanwhile tells the test what it sees: `ask` gives the output of a command. */
async function startVisits() {
  const waiting = [];
  const server = createServer((socket) => {
    const lines = createInterface({ input: socket.on("error", () => {}) })[Symbol.asyncIterator]();
    const ask = async (line: string): Promise<string> => (socket.write(`${line}\n`), (await lines.next()).value);
    waiting.push({ ask, token: () => ask("cat $PLANLOCK_ID_TOKEN_FILE"), leave: () => socket.end() });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as any;
  const script = `exec 3<>/dev/tcp/127.0.0.1/${port}; while read -r line <&3; do echo $(eval $line) >&3; done`;
  const words = (more = "") => JSON.stringify(["bash", "-c", script + more]);
  return {
    atPlan: `data "external" "visit" {\n  program = ${words("; echo {}")}\n}\n`,
    atApply: resource(
      "visit",
      `provisioner "local-exec" {\n  interpreter = ["bash", "-c"]\n  command = "${script}; cat $PLANLOCK_ID_TOKEN_FILE || true"\n}`,
    ),
    hook: (name: string) => `  before_hook "${name}" {\n    commands = ["${name}"]\n    execute = ${words()}\n  }\n`,
    next: () => until("a run pays its visit", () => waiting.shift()),
  };
}

async function verified(token: string, audience = "my-service") {
  const { issuer, jwks_uri } = await (await fetch(`${it.urls[0]}/.well-known/openid-configuration`)).json();
  expect(issuer).toBe(it.shared.PLANLOCK_URL);
  const keys = createLocalJWKSet(await (await fetch(jwks_uri)).json());
  // However slow the machine, a token of three seconds is judged at its own time.
  const currentDate = new Date(decodeJwt(token).iat * 1000);
  return (await jwtVerify(token, keys, { issuer, audience, algorithms: ["RS256"], currentDate })).payload;
}

/** Asks as the worker that holds the pull request's one run. */
async function askAsWorker({ repo }, pull, phase: string, changed = {}) {
  const { runs } = await it.store.records.record({ kind: "pull", repositoryId: repo.id, number: pull.number });
  const ticket = { v: 1, subject: `${repo.id}:pull:${pull.number}`, runId: runs[0].id };
  const response = await fetch(`${it.urls[0]}/internal/v1/runs/identity`, {
    method: "POST",
    headers: { authorization: `Bearer ${it.workers[0].env.PLANLOCK_WORKER_TOKEN}` },
    body: JSON.stringify({ ticket, lease: runs[0].lease, protocol: 2, phase, ...changed }),
  });
  return (await response.json()).kind;
}

test("a plan has the plan's token; the apply's exists only from its start, is renewed, and is stored nowhere", async () => {
  const repo = await newRepository(it, { "planlock.yml": "identity: prod\n" });
  const visits = await startVisits();
  const unit = `terraform {\n${["init", "plan"].map(visits.hook).join("")}}\n`;
  const pull = await repo.open({ ...repo.stack("live/app", visits.atApply), "live/app/terragrunt.hcl": unit });
  const common = {
    identity: "prod",
    repository: repo.fullName,
    repository_id: String(repo.repo.id),
    stack: "live/app",
    pull_request: String(pull.number),
  };
  const subject = (phase) => `repo:${repo.fullName}:stack:live/app:phase:${phase}`;

  (await visits.next()).leave();
  const planning = await visits.next();
  const planToken = await planning.token();
  expect(await verified(planToken)).toMatchObject({ ...common, sub: subject("plan"), phase: "plan" });
  expect(await verified(await planning.ask("cat $AWS_WEB_IDENTITY_TOKEN_FILE"), "sts.amazonaws.com")).toMatchObject(
    common,
  );
  expect(await planning.ask("test -w $PLANLOCK_ID_TOKEN_FILE || echo closed")).toBe("closed");
  expect([
    await askAsWorker(repo, pull, "plan"),
    await askAsWorker(repo, pull, "apply"),
    await askAsWorker(repo, pull, "plan", { lease: "another-lease-than-its-own" }),
  ]).toEqual(["issued", "refused", "refused"]);
  planning.leave();

  await approved(pull);
  const planId = planIdOf(pull, "live/app");
  const asked = await pull.comment("author", "/apply");
  const preparing = await visits.next();
  const before = await verified(await preparing.token());
  expect([before.sub, before.plan_digest]).toEqual([subject("plan"), undefined]);
  expect(await preparing.ask("echo $AWS_ROLE_ARN")).toMatch(/role\/plan$/);
  expect(await askAsWorker(repo, pull, "apply")).toBe("refused");
  preparing.leave();

  // Terragrunt runs `init` again as it applies.
  (await visits.next()).leave();
  const applying = await visits.next();
  const first = await applying.token();
  const claims = await verified(first);
  expect(await applying.ask("echo $AWS_ROLE_ARN")).toMatch(/role\/apply$/);
  // Through a restart of the server, and then past the revocation of every key.
  await it.servers[0].end("SIGKILL");
  await it.servers[0].start();
  await it.serversReady();
  expect(await verified(first)).toEqual(claims);
  expect((await it.cli(["signing-keys", "--revoke"])).stdout).toMatch(/\| signing .*\n.*\| next /);
  await expect(verified(first)).rejects.toThrow("no applicable key");
  const renewed = await until("the token is renewed", async () => {
    const token = await applying.token();
    return verified(token).then(
      () => token,
      () => undefined,
    );
  });
  expect(await verified(renewed)).toMatchObject({ sub: claims.sub, plan_digest: claims.plan_digest });
  applying.leave();
  expect(await answer(pull, asked)).toContain("**Applied 1 stack**");

  const audit = (await repo.audit()).filter(({ kind }) => /^(appl|identity)/.test(kind));
  expect(audit.map(({ kind }) => kind)).toEqual(["apply-started", "identity-issued", "applied"]);
  const { bundleDigest, runId } = audit[0];
  expect(audit[1]).toMatchObject({ detail: "prod", runId, planId, bundleDigest });
  expect(claims).toMatchObject({
    ...common,
    sub: subject("apply"),
    run_id: runId,
    plan_id: planId,
    plan_digest: bundleDigest,
  });
  expect(claims.exp - claims.iat).toBe(3);
  const log = (await it.cli(["logs", runId])).stdout;
  expect(log).toMatch(/local-exec\): \[redacted\]/);
  const everywhere = [log, everythingSent(it), await everythingStored(it), it.output()].join("\n");
  for (const token of [planToken, first, renewed]) expect(everywhere).not.toContain(token.split(".")[2]);
  expect(everywhere).not.toContain(first.split(".")[0]);
}, 240_000);

test("a real Vault, set up with the doctor's commands, lets the plan read and only the apply write", async () => {
  const vault = await startVault(VAULT_PORT);
  onTestFinished(vault.stop);
  const env = { PATH: process.env.PATH, HOME: POD, VAULT_ADDR: vault.VAULT_ADDR, VAULT_TOKEN: "root" };
  const { stdout } = await it.cli(["doctor"], it.servers[0].env);
  expect(stdout).toContain(`The issuer ${it.urls[0]} publishes its keys`);
  const commands = stdout.match(/^vault .*(?<=<<'EOF')\n[^]*?^EOF$|^vault .*/gm);
  const paste = (lines) => execa("sh", ["-ec", lines.join("\n")], { env, extendEnv: false });
  for (const [name, capabilities] of Object.entries({ reader: ["read"], writer: ["create"] })) {
    const policy = `path "secret/*" { capabilities = ${JSON.stringify(capabilities)} }`;
    await vault.admin(`sys/policies/acl/${name}`, { policy });
  }
  const repo = await newRepository(it, { "planlock.yml": "identity: vault\n" });
  const visits = await startVisits();
  await paste(commands.slice(0, 2));
  const pull = await repo.open(repo.stack("app", visits.atPlan, visits.atApply));
  await summary(pull, "Vault does not let the run's token sign in as `reader`.");

  await paste(commands.slice(2, 3));
  const status = async (token, path, body?) => {
    const request = {
      headers: { "X-Vault-Token": token },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    };
    return (await fetch(`${vault.VAULT_ADDR}/v1/${path}`, request)).status;
  };
  async function plan() {
    await pull.comment("author", "/plan");
    const planning = await visits.next();
    const [jwt, reader] = [await planning.token(), await planning.ask("echo $VAULT_TOKEN")];
    expect(await planning.ask("echo $VAULT_ADDR")).toBe(vault.VAULT_ADDR);
    expect([await status(reader, "secret/data/ready"), await status(reader, "secret/data/new", { data: {} })]).toEqual([
      200, 403,
    ]);
    return { ...planning, jwt, reader };
  }
  (await plan()).leave();
  await approved(pull);
  // The apply's role is still missing.
  expect(await command(pull, "author", "/apply")).toMatch(
    /did not get its identity, so nothing was changed[^]*`writer`/,
  );
  expect(repo.state("app")).toBeUndefined();

  await paste(commands.slice(3));
  const { jwt, reader, leave } = await plan();
  const signIn = (role) => status("", "auth/jwt/login", { role, jwt });
  expect([await signIn("reader"), await signIn("writer")]).toEqual([200, 400]);
  leave();
  await approved(pull);
  const asked = await pull.comment("author", "/apply");
  const applying = await visits.next();
  const writer = await applying.ask("echo $VAULT_TOKEN");
  expect(await status(writer, "secret/data/new", { data: {} })).toBe(200);
  applying.leave();
  expect(await answer(pull, asked)).toContain("**Applied 1 stack**");
  for (const token of [reader, writer]) expect(await status(token, "auth/token/lookup-self")).toBe(403);
}, 240_000);

test("a stack gets only what the default branch names and the operator grants", async () => {
  const repo = await newRepository(it);
  await repo.repo.commit("main", repo.stack("live/old", value("a", 1)));
  const visits = await startVisits();
  const stacks = ["live/old", "dev"].map((path) => ({ path, identity: "prod" }));
  const pull = await repo.open({
    "planlock.yml": stringify({ stacks }),
    ...repo.stack("live/old", visits.atPlan),
    ...repo.stack("dev", value("a", 1)),
  });
  const old = await visits.next();
  expect(await old.ask("env | grep -c -e ^PLANLOCK_ID -e ^AWS_")).toBe("0");
  old.leave();
  const text = await summary(pull, "No identity named `prod` is granted to `dev`.");
  expect(text).toContain("The change to `identity` for `live/old` takes effect after the merge.");
});

test("under the `user` sandbox, the pod's own role reaches only the granted phase, and follows its renewals", async () => {
  await writeFile(join(POD, "token"), "first-token-of-the-pod");
  await writeFile(join(POD, "operator.yml"), "sandbox: user\n");
  const PATH = await publicPath(await scratch());
  const pod = { AWS_ROLE_ARN: POD_ROLE, AWS_WEB_IDENTITY_TOKEN_FILE: join(POD, "token") };
  await it.addWorker({ ...pod, PLANLOCK_CONFIG: join(POD, "operator.yml"), PATH }, ["--pool", "pods"]);
  const repo = await newRepository(it, { "planlock.yml": "identity: pod\npool: pods\n" });
  const visits = await startVisits();
  const pull = await repo.open({
    ...repo.stack("pod", visits.atApply),
    "pod/terragrunt.hcl": `terraform {\n${visits.hook("plan")}}\n`,
  });
  const planning = await visits.next();
  expect(await planning.ask(`env | grep -c ^AWS_; cat ${POD}/token`)).toBe("0");
  planning.leave();
  await approved(pull);
  const asked = await pull.comment("author", "/apply");
  const applying = await visits.next();
  const sees = () => applying.ask("echo $AWS_ROLE_ARN; cat $AWS_WEB_IDENTITY_TOKEN_FILE");
  expect(await sees()).toBe(`${POD_ROLE} first-token-of-the-pod`);
  await writeFile(join(POD, "token"), "second-token-of-the-pod");
  await until("the run has the new token", async () => (await sees()).endsWith("second-token-of-the-pod"));
  applying.leave();
  expect(await answer(pull, asked)).toContain("**Applied 1 stack**");
  expect(await repo.audit()).toContainEqual(expect.objectContaining({ kind: "identity-issued", detail: "pod" }));
});
