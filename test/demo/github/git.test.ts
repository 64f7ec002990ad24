import { expect, test } from "vitest";
import { INFRA, startWorld } from "./world.ts";

test.each(["0", "2"])("git protocol %s fetches branches, pull refs and any commit", async (version) => {
  const { repo, git, remote, mint, expectClean } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { "a.tf": "first" } });
  const abandoned = await pull.push({ "a.tf": "second" });
  await repo.resetBranch("a", await repo.tip("main"));
  await pull.push({ 'odd "name"\\ é.tf': "é\r\n", link: { symlink: "../x" }, "main.tf": null });
  const fork = await repo.openPull({ branch: "patch", fork: true, files: { "b.tf": "" } });
  await fork.push({ "c.tf": "" });
  const url = remote(await mint({ repositories: ["infra"], permissions: { contents: "read" } }));
  const run = async (...args: string[]) => (await git("-c", `protocol.version=${version}`, ...args)).stdout;

  expect((await run("ls-remote", url)).split("\n")).toEqual([
    `${await repo.tip("main")}\tHEAD`,
    `${pull.head}\trefs/heads/a`,
    `${await repo.tip("main")}\trefs/heads/main`,
    `${pull.head}\trefs/pull/1/head`,
    `${fork.head}\trefs/pull/2/head`,
  ]);
  await run("init", "--bare", ".");
  await run("fetch", url, abandoned, "refs/pull/*:refs/pull/*");
  expect(await run("show", `${abandoned}:a.tf`)).toBe("second");
  expect(await run("ls-tree", "--name-only", "pull/2/head")).toBe("b.tf\nc.tf\nmain.tf");
  expect(await run("ls-tree", "-z", "pull/1/head")).toMatch(/^120000 .*\tlink.100644 .*\todd "name"\\ é\.tf.$/);
  expect(await repo.readFile("a", 'odd "name"\\ é.tf')).toBe("é\r\n");
  expectClean();
});

test("git refuses a wrong token and any push, and can be made to fail", async () => {
  const { github, repo, git, remote, mint } = await startWorld();
  await github.createRepository({ owner: "acme", name: "other", files: {} });
  const token = await mint({ repository_ids: [repo.id] });
  await git("clone", "--depth=1", remote(token), "clone");

  await expect(git("ls-remote", `${github.url}/acme/infra.git`)).rejects.toThrow("could not read Username");
  await expect(git("ls-remote", remote("wrong"))).rejects.toThrow("Authentication failed");
  await expect(git("ls-remote", remote(token).replace("x-access-token", "me"))).rejects.toThrow(
    "Authentication failed",
  );
  expect(github.violations).toEqual([]);
  await expect(git("ls-remote", remote(token, "acme/other"))).rejects.toThrow("not found");
  await expect(git("ls-remote", remote(await mint({ permissions: { checks: "read" } })))).rejects.toThrow("403");
  await expect(git("-C", "clone", "push", "origin", "HEAD:refs/heads/new")).rejects.toThrow("403");
  expect(github.violations).toHaveLength(3);

  github.fault = ({ route }) => (route === "git" ? { status: 503 } : undefined);
  await expect(git("ls-remote", remote(token))).rejects.toThrow("503");
  github.fault = undefined;
  github.expireTokens();
  await expect(git("ls-remote", remote(token))).rejects.toThrow("Authentication failed");
});

test("concurrent commits all land, one of them with 3,001 files", async () => {
  const { repo, git, remote, mint } = await startWorld();
  const many = Object.fromEntries(Array.from({ length: 3001 }, (_, index) => [`many/${index}.tf`, `# ${index}`]));
  const few = Array.from({ length: 30 }, (_, index) => index);
  await Promise.all([
    repo.commit("main", many),
    ...few.map((index) => repo.commit("main", { [`few/${index}`]: "" })),
    ...few.map((index) => repo.commit(`branch-${index}`, { own: "" })),
  ]);

  // So many branches make a request that git compresses.
  await git("clone", "--bare", remote(await mint()), "clone");
  const { stdout } = await git("-C", "clone", "ls-tree", "-r", "main");
  expect(stdout.split("\n")).toHaveLength(1 + 3001 + 30);
});

test("a merge is a real one, held back by the newest run of each required check", async () => {
  const { repo, octokit, git, remote, mint, received } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { "main.tf": "# two\n" } });
  const rival = await repo.openPull({ branch: "b", files: { "main.tf": "# three\n" } });
  const squashed = await repo.openPull({ branch: "c", files: { "c.tf": "" } });
  const report = (run: object) => octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha: pull.head, ...run });

  await expect(pull.merge()).rejects.toThrow("gate is missing");
  await report({ conclusion: "success" });
  await report({ status: "in_progress" });
  await expect(pull.merge()).rejects.toThrow("gate is in_progress");
  await report({ conclusion: "action_required" });
  await expect(pull.merge()).rejects.toThrow("gate is action_required");
  await report({ conclusion: "neutral" });
  const merge = await pull.merge();
  expect(received.slice(-2)).toEqual(["push", "pull_request.closed"]);
  expect([pull.state, pull.merged]).toEqual(["closed", true]);
  await expect(pull.reopen()).rejects.toThrow("merged");

  await expect(rival.merge({ bypass: true })).rejects.toThrow("does not merge cleanly");
  expect([rival.state, await repo.tip("main")]).toEqual(["open", merge]);
  await squashed.merge({ method: "squash", bypass: true });
  await git("clone", remote(await mint()), "clone");
  const parents = async (commit: string) => (await git("-C", "clone", "rev-parse", `${commit}^@`)).stdout.split("\n");
  expect(await parents("main")).toEqual([merge]);
  expect(await parents(merge)).toEqual([expect.any(String), pull.head]);
  expect(await repo.readFile("main", "main.tf")).toBe("# two\n");
});

test("a closed pull request keeps its head until it is reopened", async () => {
  const { repo, received } = await startWorld();
  const pull = await repo.openPull({ branch: "a", files: { a: "1" } });
  const twin = await repo.openPull({ branch: "a" });
  await pull.close();
  const pushed = await repo.commit("a", { a: "2" });

  expect(received.slice(-3)).toEqual(["pull_request.closed", "push", "pull_request.synchronize"]);
  expect(twin.head).toBe(pushed);
  expect(await repo.readFile("refs/pull/1/head", "a")).toBe("1");
  await pull.reopen();
  expect(pull.head).toBe(pushed);
  expect(await repo.readFile("refs/pull/1/head", "a")).toBe("2");
});

test("a queue entry builds on the one ahead, and needs the checks on its own commit", async () => {
  const { github, repo, octokit, expectClean } = await startWorld();
  const base = await repo.tip("main");
  const first = await repo.openPull({ branch: "a", files: { a: "a" } });
  const second = await repo.openPull({ branch: "b", files: { b: "b" } });
  const group = await repo.enqueue([first, second]);
  const ahead = await repo.tip(`gh-readonly-queue/main/pr-1-${base}`);

  expect(github.webhooks.filter(({ event }) => event === "merge_group")).toMatchObject([
    { payload: { merge_group: { base_sha: base, head_sha: ahead, base_ref: "refs/heads/main" } } },
    { payload: { merge_group: { base_sha: ahead, head_sha: group.head } } },
  ]);
  await expect(group.merge()).rejects.toThrow("gate is missing");
  await octokit.rest.checks.create({ ...INFRA, name: "gate", head_sha: group.head, conclusion: "success" });
  await group.merge();
  expect([first.merged, second.merged, await repo.tip("main")]).toEqual([true, true, group.head]);
  expect([await repo.readFile("main", "a"), await repo.readFile("main", "b")]).toEqual(["a", "b"]);
  await expect(group.destroy()).rejects.toThrow("left the queue");

  const stale = await repo.enqueue([await repo.openPull({ branch: "c", files: { c: "" } })]);
  await repo.commit("main", { d: "" });
  await expect(stale.merge({ bypass: true })).rejects.toThrow("has moved");
  expectClean();
});
