import { join } from "node:path";
import { execa } from "execa";
import { expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/config/operator/allowlist.ts";
import { localStacks } from "../../../src/discovery/local/local.ts";
import { affectedSince } from "../../../src/discovery/local/local-change.ts";
import { openWorkingDirectory } from "../../../src/discovery/local/working-directory.ts";
import type { ModuleAccess } from "../../../src/protocol/runs/messages.ts";
import { discover } from "../../../worker/discovery-process/discover.ts";
import { plan } from "../../cli/laptop.ts";
import { gitmodules, LFS_RULE, never, startSite } from "../../worker/checkout/checkouts.ts";
import { backend, calls, resource } from "../change.ts";
import { scratch, writeFiles } from "../origin.ts";

const INCLUDED = `remote_state {
  backend = "s3"
  config  = { bucket = "b", key = "unit" }
}`;

async function start() {
  const site = await startSite();
  const library = await site.github.createRepository({
    owner: "acme",
    name: "library",
    files: {
      "vpc/main.tf": calls("../subnet"),
      "subnet/main.tf": resource(),
      "dns/main.tf": resource(),
      "root.hcl": INCLUDED,
      "examples/plain/main.tf": backend("example"),
      "examples/unit/terragrunt.hcl": 'terraform { source = "../../dns" }',
    },
  });
  const base = await site.repo.commit("main", {
    "main.tf": null,
    ".gitmodules": gitmodules({ vendor: "../library.git" }),
    vendor: { submodule: await library.tip("main") },
    ".gitattributes": `*.tfvars ${LFS_RULE}\n`,
    "net/main.tf": backend("net") + calls("../vendor/vpc"),
    "dns/main.tf": backend("dns") + calls("../vendor/dns"),
    "unit/terragrunt.hcl": 'include "root" { path = "../vendor/root.hcl" }',
    "unit/main.tf": resource(),
    "plain/main.tf": `${backend("plain")}variable "name" {}\n${resource('file("../data/${var.name}")')}`,
    "plain/terraform.tfvars": site.repo.storeInLfs('name = "one"'),
    "data/one": "1\n",
    "data/two": "2\n",
  });
  let pulls = 0;
  async function propose(files, modules: ModuleAccess | null) {
    const head = await site.repo.commit(`change-${++pulls}`, files);
    const request = {
      code: { rules: base, base, head },
      limits: DEFAULT_LIMITS,
      added: [],
      held: [],
      landed: null,
      lists: [],
    };
    return discover(request, site.remote, site.cache, never, undefined, modules);
  }
  return { ...site, library, propose };
}

const idsOf = (stacks) => stacks.map(({ id, removed }) => (removed ? `-${id}` : id));

test("a submodule's move, an LFS file and an attribute affect exactly their users, on a worker and on a laptop", async () => {
  const { library, propose, listed, repo, clone, person, personal } = await start();
  const access = await listed("library");
  const moved = await library.commit("main", { "subnet/main.tf": resource("2"), "examples/plain/main.tf": null });
  const { discovery } = await propose({ vendor: { submodule: moved } }, access);
  expect(discovery.known).toEqual(["dns", "net", "plain", "unit"]);
  expect(discovery.stacks).toMatchObject([
    { id: "net", needs: ["vendor"], reason: expect.stringContaining("vendor/subnet") },
  ]);

  const affected = async (files) => idsOf((await propose(files, access)).discovery.stacks);
  expect(await affected({ "data/one": "" })).toEqual(["plain"]);
  expect(await affected({ "data/two": "" })).toEqual([]);
  expect(await affected({ "data/.gitattributes": "one eol=crlf\n" })).toEqual(["plain"]);
  const changed = await propose({ "plain/terraform.tfvars": repo.storeInLfs('name = "two"') }, access);
  expect(changed.discovery.stacks).toMatchObject([{ id: "plain", needs: ["plain/terraform.tfvars"] }]);

  const laptop = await clone("infra", "--recurse-submodules");
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(personal.HOME, ".gitconfig"));
  expect(idsOf((await localStacks(laptop)).value.stacks).sort()).toEqual(discovery.known);
  await person(join(laptop, "vendor"), "checkout", "--quiet", moved);
  const answer = await affectedSince((await openWorkingDirectory(laptop)).value, "origin/main");
  expect(answer.value.stacks).toMatchObject([{ id: "net", digest: discovery.stacks[0].digest }]);
});

test("a submodule that cannot be had fails only its users, and is no removal", async () => {
  const { propose, listed } = await start();
  expect((await propose({ "data/one": "" }, null)).discovery.stacks).toMatchObject([
    { id: "plain", needs: ["plain/terraform.tfvars"] },
  ]);
  expect(await propose({ "net/more.tf": "" }, null)).toMatchObject({
    problems: [
      {
        summary: expect.stringMatching(/^`net` needs .* `vendor`/),
        remedy: expect.stringContaining("`repos[].modules`"),
      },
    ],
  });
  const access = await listed("library");
  for (const files of [{ vendor: { submodule: "a".repeat(40) } }, { ".gitmodules": gitmodules({ vendor: "/etc" }) }]) {
    const { kind, problems } = await propose(files, access);
    expect([kind, JSON.stringify(problems)]).toEqual([
      "failed",
      expect.stringContaining("`vendor` cannot be checked out"),
    ]);
  }
  expect((await propose({ ".gitmodules": null }, access)).kind).toBe("failed");
});

test("`planlock plan` works in a copy that is named and answers as a clone, and refuses what was never fetched", async () => {
  const { github, repo, clone, person, personal } = await startSite();
  const library = await github.createRepository({ owner: "acme", name: "library", files: { "main.tf": resource() } });
  const stack = (name: string, body: string) => ({
    [`${name}/main.tf`]: `terraform {\n  backend "local" { path = "${scratch()}/state" }\n}\n${body}`,
  });
  const ask =
    "basename $(git rev-parse --show-toplevel); git status --porcelain -uno; git describe --tags; git branch --show-current; git -C ../vendor rev-parse HEAD";
  await repo.commit("main", {
    "main.tf": null,
    "planlock.yml": "require_lock_file: false\n",
    ".gitmodules": gitmodules({ vendor: "../library.git" }),
    vendor: { submodule: await library.tip("main") },
    ".gitattributes": `*.zip ${LFS_RULE}\n`,
    "app.zip": repo.storeInLfs("content"),
    ...stack("plain", resource()),
    ...stack(
      "app",
      `${calls("../vendor")}
      data "local_command" "git" {
        command   = "sh"
        arguments = ["-c", "{ ${ask}; } > $ANSWERS; git config user.name Plan; git tag -d v1"]
      }
      resource "terraform_data" "it" { count = file("../app.zip") == "content" ? 2 : 0 }`,
    ),
  });
  await repo.tag("v1", "main");
  const outside = scratch();
  writeFiles(outside, { "operator.yml": `provider_mirror: ${process.env.PLANLOCK_TEST_MIRROR}` });
  const env = {
    HOME: personal.HOME,
    PLANLOCK_CONFIG: join(outside, "operator.yml"),
    ANSWERS: join(outside, "answers"),
  };

  const laptop = await clone("my-copy", "--config=lfs.fetchexclude=*");
  const refused = await plan(laptop, ["app", "plain"], env);
  expect(refused.stderr).toMatch(/`?app\.zip`? is a Git LFS pointer whose content was never fetched[^]*git lfs pull/);
  expect(refused.stderr).toContain("git submodule update --init");
  expect([refused.exitCode, refused.stdout]).toEqual([1, expect.stringMatching(/\| plain +\| +1 \|/)]);

  await person(laptop, "lfs", "pull", "--exclude=");
  await person(laptop, "submodule", "update", "--init");
  const planned = await plan(laptop, ["app"], env);
  expect([planned.exitCode, planned.stdout], planned.stderr).toEqual([0, expect.stringMatching(/\| app +\| +3 \|/)]);
  expect((await execa("cat", [env.ANSWERS])).stdout).toBe(`infra\nv1\nmain\n${await library.tip("main")}`);
  expect([await person(laptop, "tag"), await person(laptop, "config", "user.name")]).toEqual(["v1", "author"]);
});
