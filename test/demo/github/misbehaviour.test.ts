import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ROUTES } from "../../support/github/stand-in.ts";
import { INFRA, QUERY, startWorld } from "./world.ts";

const LONG = 60_000;
const CHANGE = { branch: "change", files: { "main.tf": "# two\n" } };

test("a lagging read shows what was there before, on every route that reads a repository", async () => {
  const { github, repo, octokit, mint, get, expectClean } = await startWorld();
  const pull = await repo.openPull(CHANGE);
  const comment = await pull.comment("author", "first");
  const token = await mint();
  const head = pull.head;
  const values = {
    ...INFRA,
    branch: "main",
    path: "main.tf",
    username: "reviewer",
    pull_number: pull.number,
    issue_number: pull.number,
    comment_id: comment.id,
  };
  const paths = ROUTES.filter(({ method, route }) => method === "GET" && route.startsWith("/repos/"))
    .map(({ route }) => route.replace("ref/{ref}", "ref/heads/main").replace("{ref}", head))
    .map((route) => route.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole))
    .filter((path) => !path.includes("{"));
  const readAll = async () => ({
    ...Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await (await get(path, token)).text()]))),
    graphql: await octokit.graphql(QUERY, { owner: "acme", name: "infra", number: pull.number }),
  });
  const before = await readAll();

  Object.assign(github, { lag: LONG, settingsLag: true });
  repo.setRole("reviewer", "write");
  repo.protect("main", { rulesets: [[{ name: "gate" }]] });
  await octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha: head, conclusion: "success" });
  await octokit.rest.issues.updateComment({ ...INFRA, comment_id: comment.id, body: "second" });
  await pull.review("reviewer", "APPROVED");
  await pull.merge();
  expect(await readAll()).toEqual(before);

  github.lag = undefined;
  const after = await readAll();
  const changed = Object.keys(after).filter((path) => JSON.stringify(after[path]) !== JSON.stringify(before[path]));
  expect(changed.length).toBeGreaterThanOrEqual(14);
  expect(changed).toContain("graphql");
  expectClean();
});

test("what is too new is not found, a read can go backwards, and replicas catch up", async () => {
  const { github, repo, octokit, mint, get, expectClean } = await startWorld();
  const token = await mint();
  let behind = LONG;
  github.lag = ({ route }) => (route.endsWith("/pulls") ? 0 : behind);
  const pull = await repo.openPull(CHANGE);
  const statuses = () =>
    Promise.all(
      ["pulls/1", "git/ref/heads/change", `commits/${pull.head}/check-runs`].map(
        async (path) => (await get(`/repos/acme/infra/${path}`, token)).status,
      ),
    );
  expect(await statuses()).toEqual([404, 404, 422]);
  expect(await (await get("/repos/acme/infra/pulls", token)).json()).toHaveLength(1);
  const check = octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha: pull.head });
  await expect(check).rejects.toThrow("No commit found for SHA");
  behind = 0;
  expect(await statuses()).toEqual([200, 200, 200]);
  behind = LONG;
  expect(await statuses()).toEqual([404, 404, 422]);
  behind = 20;
  await sleep(25);
  expect(await statuses()).toEqual([200, 200, 200]);
  expectClean();
});

test("people merge by the true checks, whatever the replicas show", async () => {
  const { github, repo, octokit } = await startWorld();
  const pull = await repo.openPull(CHANGE);
  const run = { ...INFRA, name: "gate", head_sha: pull.head };
  await octokit.rest.checks.create({ ...run, conclusion: "success" });
  github.lag = LONG;
  await octokit.rest.checks.create({ ...run, conclusion: "failure" });
  const { data } = await octokit.rest.checks.listForRef({ ...INFRA, ref: pull.head });
  expect(data.check_runs.map(({ conclusion }) => conclusion)).toEqual(["success"]);
  await expect(pull.merge()).rejects.toThrow("gate is failure");
});

test.each(["0", "2"])("git lags with refs and objects, in protocol %s", async (version) => {
  const { github, repo, mint, git, remote } = await startWorld();
  const url = remote(await mint());
  const first = await repo.tip("main");
  await git("init", "--quiet");
  const run = (...args) => git("-c", `protocol.version=${version}`, ...args);
  github.lag = LONG;
  const pull = await repo.openPull(CHANGE);
  await repo.commit("main", { "other.tf": "" });

  expect((await run("ls-remote", url)).stdout).toBe(`${first}\tHEAD\n${first}\trefs/heads/main`);
  await expect(run("fetch", url, "refs/pull/1/head")).rejects.toThrow("couldn't find remote ref");
  await expect(run("fetch", url, pull.head)).rejects.toThrow(`not our ref ${pull.head}`);
  await run("fetch", url, first);
  github.lag = undefined;
  await run("fetch", url, pull.head);
  expect((await git("show", `${pull.head}:main.tf`)).stdout).toBe("# two");
});

test("a new token is refused by the API, git and LFS, and then works", async () => {
  const { github, mint, get } = await startWorld();
  const statuses = async (token) => {
    const authorization = `Basic ${btoa(`x-access-token:${token}`)}`;
    const replies = await Promise.all([
      get("/repos/acme/infra", token),
      fetch(`${github.url}/acme/infra.git/info/refs?service=git-upload-pack`, { headers: { authorization } }),
      fetch(`${github.url}/acme/infra.git/info/lfs/objects/batch`, {
        method: "POST",
        headers: { authorization, accept: "application/vnd.git-lfs+json" },
        body: JSON.stringify({ operation: "download", objects: [] }),
      }),
    ]);
    return replies.map(({ status }) => status);
  };
  github.tokenDelay = LONG;
  expect(await statuses(await mint())).toEqual([401, 401, 401]);
  github.tokenRefusal = "ungranted";
  expect(await statuses(await mint())).toEqual([403, 404, 404]);
  github.tokenDelay = 20;
  const token = await mint();
  await sleep(25);
  expect(await statuses(token)).toEqual([200, 200, 200]);
});

test("a cut reply has its status and its ETag, but no whole body, and a cut write lands", async () => {
  const { github, repo, octokit, mint, get, git, remote } = await startWorld();
  const pull = await repo.openPull(CHANGE);
  const token = await mint();
  const whole = await get("/repos/acme/infra/pulls/1", token);
  github.fault = ({ route }) => (route.includes("access_tokens") ? undefined : { cut: true });

  const cut = await get("/repos/acme/infra/pulls/1", token);
  expect([cut.status, cut.headers.get("etag")]).toEqual([200, whole.headers.get("etag")]);
  await expect(cut.text()).rejects.toThrow("terminated");
  await expect(git("ls-remote", remote(token))).rejects.toThrow(/transfer closed|end of response/);
  await octokit.rest.issues.createComment({ ...INFRA, issue_number: 1, body: "landed" }).catch(() => {});
  expect(pull.comments().map(({ body }) => body)).toEqual(["landed"]);
});

test("a late webhook is overtaken, and a repeat comes after newer ones", async () => {
  const { github, repo, received } = await startWorld();
  github.delivery = ({ event }) => (event === "push" ? { lateMs: 1500 } : { againAfterMs: 1000 });
  await repo.openPull(CHANGE);
  await github.webhooksAnswered();
  expect(received.toSorted()).toEqual(["pull_request.opened", "pull_request.opened", "push"]);
  expect(received[0]).toBe("pull_request.opened");
});

test("a seed spares what people do with git and the API", async () => {
  const { github, repo, get } = await startWorld();
  const token = github.userToken("author", repo);
  const headers = { authorization: `Basic ${btoa(`author:${token}`)}` };
  github.misbehave("one");
  await repo.commit("main", { "other.tf": "" });
  github.mishaps.length = 0;
  for (let index = 0; index < 15; index++) {
    await get("/repos/acme/infra", token);
    await fetch(`${github.url}/acme/infra.git/info/refs?service=git-upload-pack`, { headers });
  }
  expect(github.mishaps).toEqual([]);
});

test("a seed does every kind of mischief, the same each time, and none once it is off", async () => {
  const { github, repo, api, mint, expectClean } = await startWorld();
  const pull = await repo.openPull(CHANGE);
  const headers = { authorization: `Bearer ${await mint()}` };
  github.webhookUrls = [];
  const post = (body) =>
    fetch(`${api}/repos/acme/infra/issues/1/comments`, { method: "POST", headers, body: JSON.stringify({ body }) })
      .then(async (reply) => `${reply.status} ${(await reply.json()).performed_via_github_app?.slug}`)
      .catch(() => "cut");
  const story = async (seed) => {
    github.misbehave(seed);
    const from = pull.comments().length;
    const answers: string[] = [];
    for (let index = 0; index < 150; index++) answers.push(await post(String(index)));
    const landed = new Set(
      pull
        .comments()
        .slice(from)
        .map(({ body }) => Number(body)),
    );
    return answers.map((answer, index) => `${answer}, ${landed.has(index) ? "landed" : "lost"}`);
  };

  const first = await story("one");
  expect(new Set(first)).toEqual(
    new Set([
      "201 planlock, landed",
      "201 undefined, landed",
      "502 undefined, lost",
      "502 undefined, landed",
      "cut, landed",
    ]),
  );
  for (let index = 0; index < 20; index++) {
    await post("more");
    await fetch(`${api}/repos/acme/infra/pulls/1`, { headers });
    await mint().then(
      (token) => fetch(`${api}/repos/acme/infra`, { headers: { authorization: `Bearer ${token}` } }),
      () => {},
    );
  }
  const mishaps = github.mishaps.map(({ what }) => what).join("\n");
  for (const kind of ["replica", "too new", "lateMs", "againAfterMs"]) expect(mishaps).toContain(kind);
  expect(await story("one")).toEqual(first);
  expect(await story("two")).not.toEqual(first);
  expect(new Set(await story(false))).toEqual(new Set(["201 planlock, landed"]));
  expectClean();
});
