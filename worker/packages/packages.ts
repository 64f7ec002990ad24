import { hash } from "node:crypto";
import type { Package, Settings } from "../../src/domain/stacks/stack.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import { errorCode, faultName } from "../faults.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import type { RunLog } from "../run-log.ts";
import { PackageCache } from "./cache.ts";
import { listContents } from "./contents.ts";
import { download } from "./download.ts";
import { admit, type AllowedHosts } from "./hosts.ts";
import { PACKAGE_LIMITS, type PackageLimits } from "./limits.ts";
import { placementOf } from "./placement.ts";
import { PackageRefused, quoted } from "./refusal.ts";
import { moduleDirOf, rooted } from "./root.ts";
import { unpack } from "./unpack.ts";

/** Brings the root modules that `source` names into checkouts. */
export class Packages {
  readonly #cache: PackageCache;
  readonly #hosts: AllowedHosts;
  readonly #limits: PackageLimits;
  readonly #network: NetworkLimit | undefined;

  constructor(dataDir: string, hosts: AllowedHosts, limits: PackageLimits = PACKAGE_LIMITS, network?: NetworkLimit) {
    this.#network = network;
    this.#cache = new PackageCache(dataDir, limits);
    this.#hosts = hosts;
    this.#limits = limits;
  }

  /**
   * On a fresh checkout, before anything runs in it. The module is then at `workingPath(stack)`. It throws
   * `PackageUnreachable` when another attempt may work.
   */
  async add(
    { path, settings: { source } }: { path: string; settings: Settings },
    tree: string,
    log: RunLog,
    signal: AbortSignal,
  ): Promise<Checked<void>> {
    try {
      if (source !== null) await this.#add(source, path, tree, log, signal);
      return { ok: true, value: undefined };
    } catch (error) {
      if (error instanceof PackageRefused) return { ok: false, problems: [error.problem] };
      throw error;
    }
  }

  /** Nothing is written, to the checkout or the cache, until the whole package has been checked. */
  async #add(source: Package, stackPath: string, tree: string, log: RunLog, signal: AbortSignal): Promise<void> {
    // Before the cache is asked, so that the answer does not depend on what this worker has seen.
    const url = admit(source.url, this.#hosts);
    const sha256 = source.sha256.toLowerCase();
    const cached = await this.#cache.read(url, sha256);
    log.write(`Taking the package with SHA-256 ${sha256} from ${cached === undefined ? url.host : "the cache"}`);
    const archive = cached ?? (await this.#download(url, sha256, signal));

    const moduleDir = moduleDirOf(source);
    const contents = rooted(await listContents(archive, this.#limits, signal), moduleDir);
    const placement = await placementOf(contents, { tree, stackPath, moduleDir });
    await unpack(archive, placement, tree, this.#limits, signal).catch((error: unknown) => {
      if (errorCode(error) !== "EEXIST" && errorCode(error) !== "ENAMETOOLONG") throw error;
      const summary =
        "This file system cannot hold the package: a path is too long, or two differ only in letter case.";
      throw new PackageRefused(summary, "Rename them in the package.");
    });
    if (cached !== undefined) return;
    await this.#cache.store(url, archive).catch((fault: unknown) => {
      log.write(`The package could not be cached: ${faultName(fault)}`);
    });
  }

  async #download(url: URL, sha256: string, signal: AbortSignal): Promise<Buffer> {
    const archive = await download(url, this.#hosts, this.#limits, this.#network, signal);
    const found = hash("sha256", archive);
    if (found === sha256) return archive;
    throw new PackageRefused(
      `The package from ${quoted(url.host)} has the SHA-256 ${code(found)}, and \`source.sha256\` is ${quoted(sha256)}.`,
      "Check `source.url`, and take the checksum from the package's publisher. If neither has changed, the file was replaced.",
    );
  }
}
