import { expect, test } from "vitest";
import { GitUnreachable } from "../../../src/discovery/git/git.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { scratch } from "../../discovery/origin.ts";
import { HTTP_BACKEND, startBench } from "../support/bench.ts";
import { checkOut, gitmodules, LFS_RULE, startSite } from "./checkouts.ts";

/** Fails the first request of each kind to each repository. */
function failFirst(github, fault) {
  const seen = new Set();
  github.fault = ({ method, route, path }) => {
    if (!["git", "lfs"].includes(route) || seen.has(`${method} ${path}`)) return undefined;
    seen.add(`${method} ${path}`);
    return fault;
  };
  return seen;
}

async function siteWithSubmodule() {
  const site = await startSite();
  const attributes = { ".gitattributes": `*.zip ${LFS_RULE}\n` };
  const inner = await site.github.createRepository({ owner: "acme", name: "modules", files: attributes });
  async function push(text) {
    const v = { submodule: await inner.commit("main", { "a.zip": inner.storeInLfs(text) }) };
    return { base: await site.repo.commit("main", { ".gitmodules": gitmodules({ v: "../modules" }), v }) };
  }
  return { ...site, inner, push };
}

test("a checkout waits out late tokens, late commits, 502s and cut replies, for submodules and LFS too", async () => {
  const { github, remote, listed, mint, push } = await siteWithSubmodule();
  const cache = new GitCache(scratch());
  const failures = {
    token: () => (github.tokenDelay = 1500),
    commit: () => (github.lag = ({ route, path }) => (route !== "git" ? 0 : path.includes("modules") ? 2500 : 1200)),
    outage: () => failFirst(github, { status: 502 }),
    cut: () => failFirst(github, { cut: true }),
  };
  for (const [name, begin] of Object.entries(failures)) {
    Object.assign(github, { tokenDelay: 0, lag: undefined, fault: undefined });
    begin();
    const code = await push(name);
    const [token, modules] = [await mint({ repository_ids: [remote.id] }), await listed("modules")];
    const { read } = await checkOut(cache, { ...remote, token }, code, { modules, needs: ["v/"] });
    expect(read("v/a.zip")).toBe(name);
  }
});

test("a submodule that GitHub keeps failing to serve is no verdict on the commit", async () => {
  const { github, listed, push, discovered } = await siteWithSubmodule();
  const [{ base }, modules] = [await push("a"), await listed("modules")];
  for (const status of [502, 401, 404]) {
    github.fault = ({ path }) => (path.includes("/modules") ? { status } : undefined);
    await expect(discovered(base, modules)).rejects.toThrow(GitUnreachable);
  }
});

test("init waits out a late token, a 502 and a late commit, and an outage that lasts is tried again later", async () => {
  const [bench, { github, listed }] = [await startBench(), await startSite()];
  const inner = await github.createRepository({ owner: "acme", name: "modules", files: { "main.tf": "" } });
  await bench.worker();
  async function plan(ref, binary = "tofu") {
    const code = `${HTTP_BACKEND}module "m" { source = "git::${github.url}/acme/modules.git?ref=${ref}" }\n`;
    const stack = await bench.stack({ "app/main.tf": code }, { binary });
    return bench.run({ kind: "plan", stack, preview: true, given: {} }, { modules: await listed("modules") });
  }

  github.tokenDelay = 2000;
  const failed = failFirst(github, { status: 502 });
  expect(await plan("main")).toMatchObject({ kind: "planned" });
  expect(failed.size).toBe(2);

  github.tokenDelay = 0;
  for (const binary of ["tofu", "terraform"]) {
    // Until the first `init` has ended, and the second begins.
    let clones = 0;
    github.lag = () => (clones < 2 ? 100_000 : 0);
    github.fault = ({ method, route }) => void (clones += Number(route === "git" && method === "GET"));
    const ref = await inner.commit("main", { "main.tf": `# ${binary}\n` });
    const outcome = await plan(ref, binary);
    expect(outcome, JSON.stringify(outcome)).toMatchObject({ kind: "planned" });
    expect(clones).toBeGreaterThan(1);
  }

  github.fault = ({ method, route }) => (route === "git" && method === "POST" ? { cut: true } : undefined);
  expect(await plan("main")).toMatchObject({
    kind: "retry",
    problem: { summary: expect.stringContaining("acme/modules did not arrive whole") },
  });
});

test("a tag that never comes fails a module's plan and a Terragrunt unit's, after two more tries", async () => {
  const bench = await startBench();
  await bench.worker();
  const source = `source = "git::${bench.remote.cloneUrl}//m?ref=v9"`;
  const root = await bench.stack({ "m/main.tf": "", "app/main.tf": `${HTTP_BACKEND}module "m" { ${source} }\n` });
  const unit = await bench.stack({ "unit/terragrunt.hcl": `terraform { ${source} }` }, { backend: {} });
  const stacks = [root, { ...unit, id: "unit", path: "unit", state: "1123456789abcdef", kind: "terragrunt" }];
  for (const run of await Promise.all(stacks.map((stack) => bench.offer({ kind: "plan", stack, preview: true })))) {
    expect(await bench.outcomeOf(run)).toMatchObject({ kind: "failed" });
    const log = String(await bench.artifacts.readLog(run.id));
    expect(log.match(/may be late/g), log).toHaveLength(2);
  }
});
