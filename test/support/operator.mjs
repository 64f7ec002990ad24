import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { CLI } from "./installation.mjs";

/**
 * A person at a terminal, with a clone of `repo` and a token of their own. `cli` runs planlock in the clone, and
 * `rollback` also gives the pull request that it opened.
 */
export async function operatorAt(installation, repo, login = "author") {
  const { github } = installation;
  const cwd = await mkdtemp(join(installation.directory, "clone-"));
  const token = github.userToken(login, repo);
  const { GHE_HOST, GHE_PROTOCOL } = github.environment;
  const env = { ...installation.shared, GHE_HOST, GHE_PROTOCOL, GH_TOKEN: token, HOME: cwd, GIT_CONFIG_NOSYSTEM: "1" };
  const run = execa({ cwd, env, extendEnv: false });
  const git = async (...args) => (await run("git", args)).stdout;
  const settings = {
    "user.name": login,
    "user.email": `${login}@users.example.com`,
    "http.extraHeader": `Authorization: Basic ${Buffer.from(`${login}:${token}`).toString("base64")}`,
  };
  const config = Object.entries(settings).flatMap(([key, value]) => ["--config", `${key}=${value}`]);
  await git("clone", "--quiet", ...config, `${github.url}/${repo.owner}/${repo.name}.git`, ".");
  const cli = (args, overrides = {}) =>
    run(process.execPath, ["--liftoff-only", CLI, ...args], { env: { ...env, ...overrides }, reject: false });
  return {
    cwd,
    git,
    cli,
    async rollback(...args) {
      const { exitCode, stdout, stderr } = await cli(["rollback", ...args]);
      if (exitCode !== 0) throw new Error(`planlock rollback failed: ${stderr}`);
      const number = /\/pull\/(\d+)/.exec(stdout)?.[1];
      return { stdout, pull: number && repo.pull(Number(number)) };
    },
  };
}
