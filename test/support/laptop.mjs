import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { execa } from "execa";

const GIT_SETTINGS = `[user]
  name = author
  email = author@users.example.com
[filter "lfs"]
  clean = git-lfs clean -- %f
  smudge = git-lfs smudge -- %f
  process = git-lfs filter-process
  required = true
[lfs]
  locksverify = false
`;

/** A person's machine, with git and the bare tools and nothing of Planlock's. */
export class Laptop {
  #github;
  #home;
  #env;

  /** `env` is what the person's shell has besides, such as a cloud's credentials. */
  static async create({ github, directory }, { mirror, env = {}, signal }) {
    const laptop = new Laptop();
    const home = await mkdtemp(join(directory, "laptop-"));
    await writeFile(join(home, ".gitconfig"), GIT_SETTINGS);
    const installation = `provider_installation {\n  filesystem_mirror { path = ${JSON.stringify(mirror)} }\n}\n`;
    await writeFile(join(home, ".terraformrc"), installation);
    laptop.#github = github;
    laptop.#home = home;
    laptop.#env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", CHECKPOINT_DISABLE: "1", ...env };
    laptop.signal = signal;
    return laptop;
  }

  url({ owner, name }) {
    return `${this.#github.url}/${owner}/${name}.git`;
  }

  /** Gives what the program printed, and rejects with all of it when the program fails. */
  async run(cwd, [file, ...args], env = {}) {
    const options = { cwd, env: { ...this.#env, ...env }, extendEnv: false, stdin: "ignore" };
    return (await execa(file, args, { ...options, ...(this.signal && { cancelSignal: this.signal }) })).stdout;
  }

  async signIn(repo) {
    const credential = Buffer.from(`author:${this.#github.userToken("author", repo)}`).toString("base64");
    const setting = [`http.${this.url(repo)}.extraHeader`, `Authorization: Basic ${credential}`];
    await this.run(this.#home, ["git", "config", "--global", ...setting]);
  }

  /** Each clone is in a place of its own, under the name that git gives it. */
  async clone(repo, ...flags) {
    const parent = await mkdtemp(join(this.#home, "work-"));
    await this.run(parent, ["git", "clone", "--quiet", ...flags, this.url(repo)]);
    return join(parent, repo.name);
  }

  /**
   * Pushes a branch from main with one commit, whose tree is exactly `files`, and gives the commit. A file is its
   * content, `{ executable: content }`, `{ symlink: target }` or `{ submodule: commit }`.
   */
  async push(repo, { branch, files, message = `Change ${branch}`, tag }) {
    const clone = await this.clone(repo, "--no-checkout");
    const git = (...args) => this.run(clone, ["git", ...args]);
    const submodules = Object.entries(files).filter(([, file]) => file.submodule);
    for (const [path, file] of Object.entries(files)) {
      const place = join(clone, path);
      await mkdir(dirname(place), { recursive: true });
      if (file.symlink) await symlink(file.symlink, place);
      else if (file.executable) await writeFile(place, file.executable, { mode: 0o755 });
      else if (!file.submodule) await writeFile(place, file);
    }
    await git("add", "--all", "--force");
    for (const [path, { submodule }] of submodules) {
      await git("update-index", "--add", "--cacheinfo", `160000,${submodule},${path}`);
    }
    await git("commit", "--quiet", "--message", message);
    if (tag) await git("tag", "--annotate", "--message", tag, tag);
    await git("push", "--quiet", "--follow-tags", "origin", `HEAD:refs/heads/${branch}`);
    return git("rev-parse", "HEAD");
  }

  /**
   * The bare tool in a fresh clone. `use` is how a person runs it: `tool` in `directory`, with the flags `init` and
   * `flags`, the variables `env`, and in `workspace`. Terragrunt runs every unit in or below the directory.
   */
  async open(repo, branch, use) {
    const clone = await this.clone(repo, "--recurse-submodules", `--branch=${branch}`);
    const scratch = dirname(clone);
    const env = { TMPDIR: await mkdtemp(join(this.#home, "t")), ...use.env };
    const run = (directory, args) => this.run(join(clone, directory), [use.tool, ...args], env);
    return (use.tool === "terragrunt" ? terragrunt : rootModule)(use, run, scratch);
  }
}

const QUIET = ["-input=false", "-no-color"];

/** `plan` gives the plans' JSON by Planlock's id for each stack. `show` reads another's plan file, after `plan`. */
function rootModule({ directory, id = directory, init = [], flags = [], workspace }, run, scratch) {
  async function prepare() {
    await run(directory, ["init", ...QUIET, ...init]);
    if (workspace) await run(directory, ["workspace", "select", "-or-create", workspace]);
  }
  // Encryption and `const` variables are evaluated again to read a plan.
  const show = async (_, file) => JSON.parse(await run(directory, ["show", "-json", ...flags, file]));
  return {
    show,
    async plan() {
      await prepare();
      await run(directory, ["plan", ...QUIET, ...flags, `-out=${join(scratch, "plan")}`]);
      return { [id]: await show(id, join(scratch, "plan")) };
    },
    async apply() {
      await prepare();
      await run(directory, ["apply", ...QUIET, ...flags, "-auto-approve"]);
    },
  };
}

function terragrunt({ directory }, run, scratch) {
  const own = ["run", "--non-interactive", "--no-color"];
  return {
    show: async (id, file) => JSON.parse(await run(id, [...own, "--", "show", "-json", file])),
    async plan() {
      const out = join(scratch, "plans");
      await run(directory, [...own, "--all", `--out-dir=${out}`, `--json-out-dir=${out}`, "--", "plan", ...QUIET]);
      const plans = {};
      for (const file of existsSync(out) ? await readdir(out, { recursive: true }) : []) {
        if (!file.endsWith("tfplan.json")) continue;
        plans[posix.join(directory, dirname(file))] = JSON.parse(await readFile(join(out, file), "utf8"));
      }
      return plans;
    },
    apply: () => run(directory, [...own, "--all", "--", "apply", ...QUIET]),
  };
}
