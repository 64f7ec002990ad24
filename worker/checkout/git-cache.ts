import { hash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Git, type GitRemote, GitUnreachable, gitVersionProblem } from "../../src/discovery/git/git.ts";
import { GitNetwork } from "../../src/discovery/git/git-network.ts";
import type { ModuleAccess, Remote } from "../../src/protocol/runs/messages.ts";
import { CacheDirectory } from "../files/cache-directory.ts";
import { isLocked, tryLock, type Unlock } from "../files/lock.ts";
import { GITHUB_RETRY_MS } from "../network/github-retry.ts";
import { GitRepository, LFS_OBJECTS, PINS } from "./git-repository.ts";
import { RecentResults } from "./recent-results.ts";
import { SerialQueues } from "./serial-queues.ts";

const KEEP_MS = 14 * 24 * 3_600_000;
const LAST_USED = "planlock-last-used";

const STALE_PRUNER_MS = 30_000;
const STALE_USER_MS = 600_000;
const DRAFT_MS = 3_600_000;

/** Outranks every `.gitattributes`, so that files are merged as they are stored, as on GitHub. */
const ATTRIBUTES = "* -text !eol !filter !ident !working-tree-encoding !merge\n";

interface Place {
  /** The name of its directory. */
  cache: string;
  from: GitRemote;
}

/**
 * A submodule has a cache for each repository that uses it, and another once it is no longer listed. So no commit can
 * name an object that was fetched with access which its own run lacks.
 */
function placeOf(owner: string, name: string, remote: Remote, modules: ModuleAccess | null): Place {
  const isSame = (other: string): boolean => other.toLowerCase() === `${owner}/${name}`.toLowerCase();
  if (isSame(`${remote.owner}/${remote.name}`)) return { cache: `${remote.id}.git`, from: remote };
  const token = modules?.repositories.some(isSame) ? modules.token : null;
  const id = hash("sha256", `${owner}/${name}`.toLowerCase()).slice(0, 32);
  const cloneUrl = new URL(`/${owner}/${name}.git`, remote.cloneUrl).href;
  const cache = `${remote.id}-${token === null ? "public" : "listed"}-${id}.git`;
  return { cache, from: { owner, name, cloneUrl, token } };
}

/**
 * One bare repository for each repository id, shared by runs and processes. A run locks a file in `users` and then
 * looks for the pruner's lock; the pruner locks the cache and then looks in `users`. So at least one sees the other.
 */
export class GitCache {
  readonly #root: string;
  readonly #caches: CacheDirectory;
  readonly #stallSeconds: number;
  readonly #retryMs: number;
  readonly #network: GitNetwork;
  readonly #fetches = new SerialQueues<string>();
  #recent = new RecentResults();
  #versionChecked = false;

  constructor(dataDir: string, { stallSeconds = 60, retryMs = GITHUB_RETRY_MS } = {}) {
    this.#root = resolve(dataDir, "git", "v1");
    this.#caches = new CacheDirectory(this.#root, { draftMs: DRAFT_MS });
    this.#stallSeconds = stallSeconds;
    this.#retryMs = retryMs;
    this.#network = new GitNetwork(this.#root, process.env);
  }

  /** `modules` opens private submodules. Throws `GitUnreachable`, or the signal's reason once it is aborted. */
  async use<T>(
    remote: Remote,
    signal: AbortSignal,
    work: (repository: GitRepository) => Promise<T>,
    modules: ModuleAccess | null = null,
  ): Promise<T> {
    const problem = this.#versionChecked ? null : await gitVersionProblem();
    if (problem !== null) throw new GitUnreachable(problem);
    this.#versionChecked = true;

    await mkdir(join(this.#root, "users"), { recursive: true, mode: 0o700 });
    const opened = new Map<string, Promise<GitRepository>>();
    const unlocks: (Unlock | undefined)[] = [];
    const openCache = async ({ cache, from }: Place): Promise<GitRepository> => {
      const directory = join(this.#root, cache);
      unlocks.push(await tryLock(join(this.#root, "users", `${cache}-${randomUUID()}`), STALE_USER_MS));
      while (await isLocked(directory, STALE_PRUNER_MS)) await sleep(100, undefined, { signal });
      if (!existsSync(directory)) {
        this.#recent = new RecentResults();
        await this.#create(cache);
      }
      await writeFile(join(directory, LAST_USED), "");
      return new GitRepository(directory, from, {
        stallSeconds: this.#stallSeconds,
        retry: { ms: this.#retryMs, signal },
        recent: this.#recent,
        network: this.#network,
        oneAtATime: (kind, fetch) => this.#fetches.run(`${kind} ${cache}`, fetch, signal),
        open,
      });
    };
    function open(owner: string, name: string): Promise<GitRepository> {
      const place = placeOf(owner, name, remote, modules);
      const repository = opened.get(place.cache) ?? openCache(place);
      opened.set(place.cache, repository);
      return repository;
    }
    try {
      return await work(await open(remote.owner, remote.name));
    } catch (error) {
      // Another process may have replaced a damaged cache, and the merged trees went with it.
      if (!signal.aborted) this.#recent = new RecentResults();
      throw error;
    } finally {
      await Promise.allSettled(opened.values());
      await Promise.all(unlocks.map(async (unlock) => unlock?.()));
    }
  }

  /** Removes the caches that are unused for 14 days, and compacts the others. One that is in use is passed over. */
  async prune(now: number): Promise<void> {
    if (!existsSync(this.#root)) return;
    for (const name of await readdir(this.#root)) {
      const path = join(this.#root, name);
      if (/\.(tmp|draft)$/.test(name) && (await modifiedAt(path)) < now - DRAFT_MS) await remove(path);
      if (!name.endsWith(".git")) continue;
      const unlock = await tryLock(path, STALE_PRUNER_MS).catch(() => undefined);
      if (unlock === undefined) continue;
      try {
        if (await this.#inUse(name)) continue;
        const wanted = (await modifiedAt(join(path, LAST_USED))) >= now - KEEP_MS;
        if (!wanted || !(await compact(path, now))) await this.#caches.remove(name);
      } finally {
        await unlock();
      }
    }
  }

  async #inUse(name: string): Promise<boolean> {
    const users = join(this.#root, "users");
    for (const mark of await readdir(users)) {
      if (!mark.startsWith(`${name}-`)) continue;
      if ((await modifiedAt(join(users, mark))) > Date.now() - STALE_USER_MS) return true;
      await remove(join(users, mark));
    }
    return false;
  }

  #create(name: string): Promise<void> {
    return this.#caches.withDraft(name, async (draft) => {
      try {
        await mkdir(join(draft, "info"), { recursive: true });
        await writeFile(join(draft, "info", "attributes"), ATTRIBUTES);
        await Git.isolated(draft).text(["init", "--bare", "--quiet", "--template="]);
        await rename(draft, this.#caches.pathOf(name));
      } catch (error) {
        // Another process may have been first.
        if (!existsSync(this.#caches.pathOf(name))) throw error;
      }
    });
  }
}

/** False when the cache is damaged. The newest pin stays, so that the next fetch has history to build on. */
async function compact(directory: string, now: number): Promise<boolean> {
  try {
    for (const path of await readdir(directory, { recursive: true })) {
      if (/(^|\/)tmp_|\.(lock|keep)$|^gc\.(pid|log)$/.test(path)) await remove(join(directory, path));
    }
    await new CacheDirectory(join(directory, LFS_OBJECTS), { draftMs: 0, keepMs: KEEP_MS }).prune(now);
    const git = Git.isolated(directory);
    const pinnedAt = (pin: string): number => Number.parseInt(pin.slice(pin.lastIndexOf("/") + 1));
    const expired = (await git.text(["for-each-ref", "--format=%(refname)", PINS]))
      .split("\n")
      .toSorted((a, b) => pinnedAt(b) - pinnedAt(a))
      .filter((pin, rank) => rank > 0 && pinnedAt(pin) < now - KEEP_MS);
    await git.text(["update-ref", "--stdin"], { input: expired.map((pin) => `delete ${pin}\n`).join("") });
    // The hour of grace protects later runs from a gc that outlives a killed pruner.
    // What no ref holds stays in a pack, since a checkout gets only packs.
    const settings = ["-c", "gc.autoDetach=false", "-c", "gc.autoPackLimit=20", "-c", "gc.cruftPacks=true"];
    await git.text([...settings, "gc", "--quiet", "--prune=1.hour.ago", ...(expired.length > 0 ? [] : ["--auto"])]);
    return true;
  } catch {
    return false;
  }
}

async function modifiedAt(path: string): Promise<number> {
  return (await stat(path).catch(() => null))?.mtimeMs ?? 0;
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true });
}
