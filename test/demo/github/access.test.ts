import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { SignJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { RateLimiter } from "../../support/github/rate-limits.ts";
import { INFRA, QUERY, startWorld } from "./world.ts";

function fakeDate(): void {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
}

test("only the App's own JWT, good for at most ten minutes, opens the App's routes", async () => {
  const { github, get, mint } = await startWorld();
  const now = Math.floor(Date.now() / 1000);
  const own = createPrivateKey(github.environment.PRIVATE_KEY);
  const sign = (claims: object, key: KeyObject = own, alg = "RS256") =>
    new SignJWT({ iss: github.environment.APP_ID, iat: now - 60, exp: now + 540, ...claims })
      .setProtectedHeader({ alg })
      .sign(key);

  expect((await get("/app", await sign({}))).status).toBe(200);
  expect((await get("/repos/acme/infra", await sign({}))).status).toBe(401);
  const refused = [
    await sign({ exp: now + 700 }),
    await sign({ exp: now - 1 }),
    await sign({ exp: undefined }),
    await sign({ iat: now + 300 }),
    await sign({ iss: "1" }),
    await sign({}, own, "PS256"),
    await sign({}, generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey),
    await mint(),
  ];
  for (const secret of refused) expect((await get("/app", secret)).status).toBe(401);
});

test("a token has only its own repositories and permissions, and never more than the App", async () => {
  const { github, repo, get, mint } = await startWorld();
  await github.createRepository({ owner: "acme", name: "other", files: {} });
  const foreign = await github.createRepository({ owner: "globex", name: "infra", files: {} });
  const token = await mint({ repository_ids: [repo.id], permissions: { contents: "read" } });

  expect(token).toMatch(/^ghs_\d+_[\w-]+\.[\w-]+\.[\w-]+$/);
  expect(token.length).toBeGreaterThan(500);
  expect((await get("/repos/acme/infra/git/ref/heads/main", token)).status).toBe(200);
  expect(await (await get("/installation/repositories", token)).json()).toMatchObject({ total_count: 1 });
  expect(github.violations).toEqual([]);

  expect((await get("/repos/acme/infra/pulls", token)).status).toBe(403);
  expect((await get("/repos/acme/other", token)).status).toBe(404);
  expect((await get("/repos/globex/infra", await mint())).status).toBe(404);
  expect((await get("/repos/acme/infra/branches", token)).status).toBe(404);
  await expect(mint({ permissions: { contents: "write" } })).rejects.toMatchObject({ status: 422 });
  await expect(mint({ repository_ids: [foreign.id] })).rejects.toMatchObject({ status: 422 });
  expect(github.violations).toEqual([
    "GET /repos/acme/infra/pulls: needs pull_requests:read",
    "GET /repos/acme/other: the token is for other repositories",
    "GET /repos/globex/infra: the token is for other repositories",
    "GET /repos/acme/infra/branches: unknown route",
    expect.stringContaining("permissions requested are not granted"),
    expect.stringContaining("not accessible"),
  ]);
});

test("tokens expire after an hour, or when told to", async () => {
  const { github, get, mint } = await startWorld();
  const first = await mint();
  github.expireTokens();
  expect((await get("/repos/acme/infra", first)).status).toBe(401);

  const second = await mint();
  expect((await get("/repos/acme/infra", second)).status).toBe(200);
  fakeDate();
  vi.advanceTimersByTime(3_600_000);
  expect((await get("/repos/acme/infra", second)).status).toBe(401);
});

test("an App cannot subscribe to an event without its permission", async () => {
  await expect(startWorld({ permissions: { pull_requests: "write" }, events: ["issue_comment"] })).rejects.toThrow(
    "issues:read",
  );
});

test("rate limits answer 403 with their headers and count as violations", async () => {
  const { github, repo, octokit } = await startWorld({ rateLimits: { perMinute: 2, primary: 4 } });
  const head_sha = await repo.tip("main");
  const create = () => octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha });
  await create();
  expect((await create()).headers).toMatchObject({ "x-ratelimit-limit": "4", "x-ratelimit-remaining": "2" });
  await expect(create()).rejects.toMatchObject({
    status: 403,
    message: expect.stringContaining("secondary rate limit"),
    response: { headers: { "retry-after": expect.stringMatching(/^\d+$/) } },
  });
  await octokit.rest.repos.get(INFRA);
  await expect(octokit.rest.repos.get(INFRA)).rejects.toMatchObject({
    status: 403,
    response: { headers: { "x-ratelimit-remaining": "0" } },
  });
  await repo.openPull({ branch: "a", files: { a: "" } });
  await octokit.graphql(QUERY, { owner: "acme", name: "infra", number: 1 });
  expect(repo.checkRuns(head_sha)).toHaveLength(2);
  expect(github.violations).toHaveLength(2);
});

test("the default limits are 80 writes a minute, 500 an hour and 5,000 requests an hour", () => {
  fakeDate();
  const limiter = new RateLimiter({});
  const installation = { id: 1, owner: "acme", createdAt: 0 };
  const admitted = (count: number, write: boolean) =>
    Array.from({ length: count }, () => limiter.admit(installation, "core", write)).filter(({ refusal }) => !refusal)
      .length;

  const byMinute = Array.from({ length: 8 }, () => {
    const count = admitted(100, true);
    vi.advanceTimersByTime(60_000);
    return count;
  });
  expect(byMinute).toEqual([80, 80, 80, 80, 80, 80, 20, 0]);
  expect(limiter.admit(installation, "core", true).headers["retry-after"]).toBe(String(52 * 60));
  vi.advanceTimersByTime(3_600_000);
  expect(admitted(5001, false)).toBe(5000);
});

test("a fault fails or hangs a request, before or after its effect", async () => {
  const { github, repo, octokit, expectClean } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { a: "" } });
  const route = "/repos/{owner}/{repo}/issues/{issue_number}/comments";
  const post = (body: string, signal?: AbortSignal) =>
    octokit.rest.issues.createComment({ ...INFRA, issue_number: 1, body, request: { signal } });

  github.fault = (request) => (request.route === route ? { status: 429, headers: { "retry-after": "7" } } : undefined);
  await expect(post("refused")).rejects.toMatchObject({ status: 429, response: { headers: { "retry-after": "7" } } });
  github.fault = () => ({ status: 502, body: "<html>", afterEffect: true });
  await expect(post("answer lost")).rejects.toMatchObject({ status: 502 });

  github.fault = () => ({ hang: true, afterEffect: true });
  const giveUp = new AbortController();
  const outcomes = Promise.allSettled([post("hung", giveUp.signal), post("hung")]);
  await expect.poll(() => github.traffic.filter(({ status }) => status === 0), { timeout: 30_000 }).toHaveLength(2);
  giveUp.abort();
  await github.stop();

  expect((await outcomes).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  expect(pull.comments().map(({ body }) => body)).toEqual(["answer lost", "hung", "hung"]);
  expect(github.traffic.filter(({ injected }) => injected).map(({ status }) => status)).toEqual([429, 502, 0, 0]);
  expectClean();
});
