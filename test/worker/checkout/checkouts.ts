import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { checkoutTree } from "../../../src/discovery/git/tree.ts";
import type { ModuleAccess, Remote } from "../../../src/protocol/runs/messages.ts";
import { prepareClone, writeClone } from "../../../worker/checkout/clone.ts";
import { GitCache } from "../../../worker/checkout/git-cache.ts";
import { PackLinks } from "../../../worker/checkout/pack-links.ts";
import { startWorld } from "../../demo/github/world.ts";
import { scratch } from "../../discovery/origin.ts";

export const never = new AbortController().signal;
export const LFS_RULE = "filter=lfs diff=lfs merge=lfs -text";

interface Options {
  signal?: AbortSignal;
  modules?: ModuleAccess | null;
  needs?: string[];
}

export async function checkOut(
  cache: GitCache,
  remote: Remote,
  { base, head = null }: { base: string; head?: string | null },
  { signal = never, modules = null, needs }: Options = {},
) {
  const root = scratch();
  const [directory, history] = [join(root, "tree"), join(root, "history")];
  const packs = new PackLinks([randomBytes(32)]);
  onTestFinished(() => packs.prune(Infinity));
  const result = await cache.use(
    remote,
    signal,
    async (repository) => {
      const clone = await prepareClone(repository, { rules: base, base, head }, needs);
      return clone.ok ? writeClone(clone.value, { tree: directory, history }, packs) : clone;
    },
    modules,
  );
  return { result, root, directory, read: (path: string) => readFileSync(join(directory, path), "utf8") };
}

/** Every file with its kind, mode and content, but for the git directory. */
export function listing(cwd: string): string[] {
  const each = ["-printf", "%p %y %m %l\n", "-type", "f", "-exec", "md5sum", "{}", "+"];
  return execFileSync("find", [".", "-path", "./.git", "-prune", "-o", ...each], { cwd, encoding: "utf8" })
    .split("\n")
    .sort();
}

const BARE_ENVIRONMENT = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_ALLOW_PROTOCOL: "http:file",
};

/** Git with no settings of a user's, as in a run. */
export async function gitIn(cwd: string, ...args: string[]): Promise<string> {
  return (await execa("git", args, { cwd, env: BARE_ENVIRONMENT, extendEnv: false })).stdout;
}

/** The GitHub stand-in, a worker's cache for acme/infra, and a person with git and git-lfs who may read everything. */
export async function startSite() {
  const world = await startWorld();
  const { github, repo, mint } = world;
  const dataDir = scratch();
  const cache = new GitCache(dataDir, { retryMs: 0 });
  const token = await mint({ repository_ids: [repo.id] });
  const remote = { id: repo.id, owner: "acme", name: "infra", cloneUrl: `${github.url}/acme/infra.git`, token };
  const home = scratch();
  const personal = { ...BARE_ENVIRONMENT, HOME: home, PASSWORD: await mint() };
  const person = async (cwd: string, ...args: string[]) =>
    (await execa("git", args, { cwd, env: personal, extendEnv: false })).stdout;
  const helper = "!f() { echo username=x-access-token; echo password=$PASSWORD; }; f";
  await person(home, "config", "--global", "credential.helper", helper);
  await person(home, "config", "--global", "user.name", "author");
  await person(home, "config", "--global", "user.email", "author@example.com");
  await person(home, "lfs", "install", "--skip-repo");
  return {
    ...world,
    dataDir,
    cache,
    remote,
    person,
    personal,
    listed: async (...names: string[]): Promise<ModuleAccess> => {
      const repositories = names.map((name) => `acme/${name}`);
      return { gitUrl: github.url, repositories, token: await mint({ repositories: names }) };
    },
    clone: async (name = "infra", ...flags: string[]) => {
      const directory = join(scratch(), name);
      await person(home, "clone", "--quiet", ...flags, remote.cloneUrl, directory);
      return directory;
    },
    /** Every file as discovery reads it. */
    discovered: (commit: string, modules: ModuleAccess | null = null) =>
      cache.use(
        remote,
        never,
        async (repository) => {
          await repository.fetch([commit]);
          const tree = await checkoutTree(repository, commit);
          if (!tree.ok) throw new Error(tree.problems[0]!.summary);
          const paths = [...tree.value.entries].filter(([, { kind }]) => kind !== "submodule").map(([path]) => path);
          const contents = await tree.value.read(paths);
          return { ...tree.value, files: new Map(paths.map((path, index) => [path, contents[index]!])) };
        },
        modules,
      ),
  };
}

export function gitmodules(urls: Record<string, string>): string {
  return Object.entries(urls)
    .map(([path, url]) => `[submodule "${path}"]\n\tpath = ${path}\n\turl = ${url}\n`)
    .join("");
}
