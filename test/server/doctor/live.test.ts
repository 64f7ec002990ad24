import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, onTestFinished, test } from "vitest";
import { schemaViolations } from "../../support/github-schemas.ts";
import { CLI } from "../../support/installation.mjs";
import { newRepository, reconciled, until, useInstallation } from "../../support/scenario.ts";
import { startWalledNetwork } from "../../support/walled-network.ts";
import { scratch } from "../../toolchain/scratch.ts";
import { having, scratchWorld } from "./live-world.ts";

/** The requests that the trial makes to see them refused. */
const PROVOKED = [
  /access_tokens: There is at least one/,
  /check-runs: needs checks:write/,
  /cannot become in_progress/,
];
const unprovoked = (violations: string[]) => violations.filter((each) => !PROVOKED.some((one) => one.test(each)));
const byId = (json: string) => Object.fromEntries(JSON.parse(json).map((finding) => [finding.id, finding]));

function doctor({ cwd, ...env }: Record<string, string>, ...args: string[]) {
  return execa(process.execPath, ["--liftoff-only", CLI, "doctor", ...args], {
    env: { PATH: process.env.PATH, NODE_OPTIONS: process.env.NODE_OPTIONS, ...env },
    cwd,
    extendEnv: false,
    reject: false,
  });
}

describe("beside a running server", () => {
  const it = useInstallation({ servers: 1, workers: 1, rateLimits: {}, misbehaves: false });

  test("every assumption holds, the checks appear, nothing is planned, and the repository is as it was", async () => {
    const { repo, fullName } = await newRepository(it, { "planlock.yml": "stacks: [{path: '**', watch: ['**']}]\n" });
    repo.setRole("olga", "admin");
    const [main, token, TMPDIR] = [await repo.tip("main"), it.github.userToken("olga", repo), await scratch()];
    const env = { ...it.servers[0].env, GITHUB_TOKEN: token, TMPDIR };
    const { stdout, stderr, exitCode } = await doctor(env, "--live", fullName.toUpperCase());
    expect([exitCode, stdout.split("\n").at(-1)]).toEqual([0, expect.stringMatching(/^\d\d held, 2 not tried\.$/)]);
    expect(stdout).toMatch(/held +It puts both checks on the pull request\. `planlock\/plan`: /);
    expect(stdout).toMatch(/held +A person's role can be read\. `olga` has `admin`\.\n +Needed for deciding who/);
    expect(stdout + stderr).not.toMatch(/gh[ps]_/);

    expect([repo.branches(), await repo.tip("main"), repo.issues()]).toEqual([["main"], main, []]);
    expect(repo.pulls().map(({ merged }) => merged)).toEqual([true]);
    expect(await readdir(TMPDIR)).toEqual([]);
    expect(new Set(it.workers[0].output.match(/(?<="job":")\w+/g))).not.toContain("plan");
    await reconciled(it, repo, repo.pull(1));
    expect(it.servers[0].output.match(/.*"level":[45]0.*/g)).toBeNull();
    it.github.violations.push(...unprovoked(it.github.violations.splice(0)));
  });
});

describe.concurrent("with no server", () => {
  test("a GitHub that is late and unreliable fails nothing, and its lag is measured", async (context) => {
    const { github, repo, env } = await scratchWorld(context.onTestFinished);
    github.misbehave("doctor");
    Object.assign(github, { lag: 1000, tokenDelay: 700 });
    const { stdout, exitCode } = await doctor(env, "--live", "acme/scratch", "--json");
    const findings = byId(stdout);
    context.expect([exitCode, having(findings, "failed", "warning")]).toEqual([0, {}]);
    context
      .expect(Object.keys(having(findings, "unchecked")))
      .toEqual(["classic-reviews", "webhook-queue", "server-webhooks", "server-checks"]);
    context.expect(findings["lag-api"]).toEqual({
      area: "pull",
      id: "lag-api",
      status: "passed",
      summary: "Reads soon show a push.",
      seen: expect.stringMatching(/^The pull request after \d+\.\d s, the branch after \d+\.\d s\.$/),
      neededFor: "planning the newest commit",
    });
    context.expect(repo.branches()).toEqual(["main"]);
    context.expect([...unprovoked(github.violations), ...schemaViolations(github)]).toEqual([]);
  });

  test("an env file's GHE.com is reached through its proxy and a private authority, by git too", async ({
    expect,
    onTestFinished,
  }) => {
    const { github, repo, env, directory: cwd } = await scratchWorld(onTestFinished);
    const network = await startWalledNetwork(cwd, {
      "acme.ghe.com": (path) => github.url + path,
      "api.acme.ghe.com": (path) => `${github.url}/api${path === "/graphql" ? "" : "/v3"}${path}`,
    });
    onTestFinished(() => network.stop());
    const { GH_TOKEN, GHE_PROTOCOL: _, ...own } = env;
    const settings = { ...own, GHE_HOST: network.host("acme.ghe.com"), HTTPS_PROXY: network.proxyUrl() };
    await writeFile(
      join(cwd, ".env"),
      Object.entries(settings)
        .map(([name, value]) => `${name}="${value}"\n`)
        .join(""),
    );
    const shell = { cwd, GH_TOKEN, NODE_EXTRA_CA_CERTS: network.authority };
    const { stdout, stderr, exitCode } = await doctor(shell, "--live", "acme/scratch", "--wait", "3");
    expect(exitCode, stdout + stderr).toBe(0);
    expect([repo.branches(), repo.pull(1)?.merged]).toEqual([["main"], true]);
  });

  test("each write may land and then fail", async ({ expect, onTestFinished }) => {
    const { github, repo, examine } = await scratchWorld(onTestFinished);
    const failed = new Set<string>();
    github.fault = ({ method, route, path }) => {
      if (method === "GET" || failed.has(method + path)) return undefined;
      failed.add(method + path);
      return { status: 502, afterEffect: route !== "/graphql" };
    };
    expect(having(await examine(10_000), "failed", "warning")).toEqual({});
    expect([repo.branches(), repo.pulls().map(({ merged }) => merged)]).toEqual([["main"], [true]]);
  });

  test("a merge that a rule forbids is not tried, and the pull request is closed", async ({
    expect,
    onTestFinished,
  }) => {
    const { github, repo, examine } = await scratchWorld(onTestFinished, { rateLimits: false });
    github.fault = ({ route }) => (route.endsWith("/merge") ? { status: 405 } : undefined);
    const findings = await examine(300);
    expect(having(findings, "failed", "warning")).toEqual({});
    expect(having(findings, "unchecked")).toMatchObject({
      "merge-commit": expect.stringMatching(/could not be merged.*405/),
      "rate-limit": expect.stringMatching(/name no limit/),
    });
    expect([repo.branches(), repo.pulls().map(({ state }) => state)]).toEqual([["main"], ["closed"]]);
  });

  test("a pull request that someone retargets is not merged", async ({ expect, onTestFinished }) => {
    const { github, repo, examine } = await scratchWorld(onTestFinished);
    const main = await repo.tip("main");
    let retargeting: Promise<void> | undefined;
    github.fault = ({ route }) => void (route.endsWith("/rerequest") && (retargeting = repo.pull(1)!.retarget("main")));
    const findings = await examine(300);
    await retargeting;
    expect(findings["merge-commit"]).toMatchObject({ status: "unchecked", seen: expect.stringMatching(/retargeted/) });
    expect(github.traffic.filter(({ route }) => route.endsWith("/merge"))).toEqual([]);
    expect([repo.branches(), await repo.tip("main")]).toEqual([["main"], main]);
  });

  test("a failed assumption exits 1, and says what it is needed for", async ({ expect, onTestFinished }) => {
    const { github, env } = await scratchWorld(onTestFinished);
    github.fault = ({ route }) => (route.includes("/teams/") ? { status: 403 } : undefined);
    const { stdout, exitCode } = await doctor(env, "--live", "acme/scratch", "--wait", "2");
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(
      /FAILED +Team memberships can be read\.\n +→ The request ended with 403.*\n +Needed for teams/,
    );
  });

  test("Ctrl-C deletes the branches, which closes the pull request", async ({ expect, onTestFinished }) => {
    const { repo, env } = await scratchWorld(onTestFinished);
    const running = doctor(env, "--live", "acme/scratch", "--json");
    await until("the pull request is open", () => repo.pulls().length > 0);
    running.kill("SIGINT");
    const { stdout, exitCode } = await running;
    expect([exitCode, repo.branches(), repo.pull(1)?.state]).toEqual([130, ["main"], "closed"]);
    expect(byId(stdout)).toMatchObject({
      removed: { status: "passed" },
      "merge-commit": { status: "unchecked", seen: "The trial was interrupted." },
    });
  });
});

test("what is missing is named, before anything is written", async () => {
  const { github, env } = await scratchWorld(onTestFinished);
  const refusal = async (overrides: object, ...args: string[]) => {
    const { stdout, stderr, exitCode } = await doctor({ ...env, ...overrides }, ...args);
    expect([exitCode, stdout]).toEqual([1, ""]);
    return stderr;
  };
  const live = ["--live", "acme/scratch"];
  expect(await refusal({}, "--live")).toMatch("needs a repository");
  expect(await refusal({}, "--live", "acme/other")).toMatch("The App cannot see `acme/other`");
  expect(await refusal({ GH_TOKEN: "" }, ...live)).toMatch(/needs a token of yours\.\n.*`GH_TOKEN`.*Contents and Pull/);
  expect(await refusal({ GH_TOKEN: "ghs_workflow" }, ...live)).toMatch("needs a person's");
  expect(await refusal({ GH_TOKEN: "ghp_revoked" }, ...live)).toMatch(
    /^GitHub answers 401 to your token(?!.*revoked)/s,
  );
  github.fault = ({ route }) => (route.includes("/git/ref/") ? { status: 409 } : undefined);
  expect(await refusal({}, ...live)).toMatch("is empty, so the first branch pushed would become its default");
  expect(github.traffic.filter(({ method, route }) => method !== "GET" && route.startsWith("/repos/"))).toEqual([]);
});
