import { LRUCache } from "lru-cache";
import { prerelease, rcompare } from "semver";
import type { Product } from "../../src/config/repository/binaries.ts";
import { which } from "../../src/toolchain/which.ts";
import { type BinarySources, cachedReleases } from "../downloads/binaries.ts";
import type { DownloadCache } from "../downloads/cache.ts";
import { listReleases } from "../downloads/release-lists.ts";
import type { InstalledVersions } from "./versions.ts";

/** GitHub allows only 60 requests an hour without a token. */
const LIST_LIFE_MS = 10 * 60_000;

type Fits = (release: string) => boolean;

/** A prerelease only when nothing else fits. */
function newest(releases: readonly string[], fits: Fits): string | undefined {
  const fitting = releases.filter(fits).toSorted(rcompare);
  return fitting.find((release) => prerelease(release) === null) ?? fitting[0];
}

/** The releases that a run can have: on the `PATH`, in the cache, or by download. */
export class Releases {
  readonly #path: string;
  readonly #versions: InstalledVersions;
  readonly #cache: DownloadCache;
  readonly #sources: BinarySources;
  readonly #lists = new LRUCache<Product, string[]>({ max: 3, ttl: LIST_LIFE_MS });

  constructor(path: string, versions: InstalledVersions, cache: DownloadCache, sources: BinarySources) {
    this.#path = path;
    this.#versions = versions;
    this.#cache = cache;
    this.#sources = sources;
  }

  /** The program on the `PATH`. */
  file(product: Product): string | undefined {
    return which(product, this.#path);
  }

  /** Undefined when there is none on the `PATH`, or it does not say. */
  async installed(product: Product): Promise<string | undefined> {
    const file = this.file(product);
    return file === undefined ? undefined : this.#versions.of(product, file);
  }

  /** Whether the `tofu` or `terraform` on the `PATH` is some other program, which stands in for it. */
  async isWrapped(binary: "tofu" | "terraform"): Promise<boolean> {
    const file = this.file(binary);
    return file !== undefined && (await this.#versions.fixed(binary, file)) === undefined;
  }

  /** The one on the `PATH` if it fits, or else the newest in the cache that does. */
  async withoutDownload(product: Product, fits: Fits): Promise<string | undefined> {
    const installed = await this.installed(product);
    if (installed !== undefined && fits(installed)) return installed;
    return newest(await cachedReleases(product, this.#sources, this.#cache), fits);
  }

  /** Throws `DownloadRefused` or `DownloadUnreachable` when there is no list to be had. */
  async published(product: Product, fits: Fits, signal: AbortSignal): Promise<string | undefined> {
    const cached = this.#lists.get(product);
    const list = cached ?? (await listReleases(product, this.#sources.binaryMirrors, signal));
    if (cached === undefined) this.#lists.set(product, list);
    return newest(list, fits);
  }
}
