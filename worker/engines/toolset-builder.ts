import { downloadDirectory, engineSettings } from "../../src/config/environment/environment.ts";
import { isStandard, type Product } from "../../src/config/repository/binaries.ts";
import { downgradeProblem } from "../../src/domain/plans/downgrades.ts";
import { describeEngine, type EngineUsed } from "../../src/domain/stacks/engine.ts";
import type { Settings, Stack } from "../../src/domain/stacks/stack.ts";
import type { LastApply } from "../../src/domain/states/lineage.ts";
import { refusal } from "../../src/domain/text/problem.ts";
import { EngineFailure, FAILURES } from "../../src/engine/failure.ts";
import { downloadBinary, THIS_PLATFORM } from "../downloads/binaries.ts";
import { DownloadCache } from "../downloads/cache.ts";
import type { PinEngine } from "../downloads/engine-pins.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import type { Attempt } from "../drivers/driver.ts";
import { isWithin, type RunPaths } from "../run-directory/run-paths.ts";
import { findBinary, type Version } from "./binary.ts";
import { chooseBinary, chooseTerragrunt } from "./choose-binary.ts";
import type { Host } from "./environment.ts";
import { type EngineSearch, findEngine, type FoundEngine, whyNotAsPlanned } from "./find-engine.ts";
import { prepareEngine } from "./prepare-engine.ts";
import { Releases } from "./releases.ts";
import { linkIntoRun, toolPaths } from "./tools-directory.ts";
import { type Toolset, toolset } from "./toolset.ts";
import { type CheckedChoice, keepStacksReleases } from "./version-floor.ts";
import { InstalledVersions } from "./versions.ts";

export interface ToolsetRequest extends Pick<EngineSearch, "readTrusted" | "say" | "signal"> {
  stack: { kind: Stack["kind"]; settings: Settings };
  paths: RunPaths;
  /** An address on the App's own GitHub. */
  github?: string;
  pinEngine?: PinEngine | undefined;
  /** For an apply: the engine that made its plan. */
  recorded?: EngineUsed | undefined;
  lastApply?: LastApply | undefined;
}

/** Finds or downloads the programs that runs need. */
export class ToolsetBuilder {
  readonly cache: DownloadCache;
  readonly releases: Releases;
  readonly #host: Host;
  readonly #path: string;
  readonly #versions: InstalledVersions;

  constructor(host: Host, dataDir: string) {
    this.#host = host;
    this.#path = host.environment.PATH ?? "";
    this.#versions = new InstalledVersions(this.#path);
    this.cache = new DownloadCache(downloadDirectory(host.environment, dataDir));
    this.releases = new Releases(this.#path, this.#versions, this.cache, host.operator);
  }

  /** Before the run is enclosed. Throws `DownloadUnreachable`. */
  async build(request: ToolsetRequest): Promise<Attempt<Toolset>> {
    try {
      return await this.#build(request);
    } catch (error) {
      if (error instanceof DownloadRefused) return { ok: false, problems: [error.problem] };
      if (!(error instanceof EngineFailure)) throw error;
      request.say(error.message);
      return refusal(`The engine ${FAILURES[error.failure]}.`, "See the run log, and repair or replace the engine.");
    }
  }

  async #build(request: ToolsetRequest): Promise<Attempt<Toolset>> {
    const { stack, recorded } = request;
    const { engine: wanted } = stack.settings;
    const search = (): EngineSearch => this.#engineSearch(request);
    const found = wanted && (await findEngine({ ...wanted, version: recorded?.version ?? wanted.version }, search()));
    const other = recorded && (await whyNotAsPlanned(found?.used, recorded, search()));
    if (other !== undefined) return { ok: false, problems: [other], unusable: true };
    const isUnit = stack.kind === "terragrunt";
    const terragruntVersion = isUnit
      ? await chooseTerragrunt(stack.settings, this.releases, request.signal)
      : undefined;
    const picked = await chooseBinary({ ...stack.settings, terragruntVersion }, request, this.releases);
    const choice = await keepStacksReleases(picked, { isUnit, signal: request.signal }, this.releases);
    for (const each of choice.downgrades) request.say(downgradeProblem(each).summary);
    try {
      return await this.#assemble(choice, found, request);
    } catch (error) {
      if (!(error instanceof DownloadRefused)) throw error;
      // Otherwise nothing would say why a release is missing that the pull request never asked for.
      return { ok: false, problems: [error.problem, ...choice.downgrades.map((each) => downgradeProblem(each))] };
    }
  }

  async #assemble(
    choice: CheckedChoice,
    found: FoundEngine | undefined,
    request: ToolsetRequest,
  ): Promise<Attempt<Toolset>> {
    const { stack, paths } = request;
    const isUnit = stack.kind === "terragrunt";
    const binary = await this.#binary(choice.settings, request);
    if (!binary.ok) return binary;
    const terragrunt = isUnit ? await this.#terragrunt(choice.settings.terragruntVersion, request) : null;
    const programs = { binary: binary.value, terragrunt, choice };
    if (found === undefined) {
      const version = await this.#fixedVersion(choice.settings, paths, binary.value);
      return { ok: true, value: toolset({ ...programs, version, needs: [] }, null) };
    }

    const { used } = found;
    request.say(
      `The ${used.type} engine ${describeEngine(used)}, SHA-256 ${used.sha256}, takes control of the binary.`,
    );
    const { patienceMs } = this.#host.operator.engines;
    const { needs, ...engine } = await prepareEngine(found, { binary: binary.value, paths, patienceMs, isUnit });
    return { ok: true, value: toolset({ ...programs, version: undefined, needs }, engine) };
  }

  #engineSearch(request: ToolsetRequest): EngineSearch {
    const { os = THIS_PLATFORM.os, arch = THIS_PLATFORM.arch, token, gitUrl } = engineSettings(this.#host.environment);
    const github = { url: request.github ?? gitUrl, token };
    const sources = { cache: this.cache, github, platform: { os, arch }, pinEngine: request.pinEngine };
    return { ...request, sources, allow: this.#host.operator.engines.allow };
  }

  async #binary({ binary, binaryVersion, engine }: Settings, request: ToolsetRequest): Promise<Attempt<string>> {
    const standard = isStandard(binary);
    if (standard && binaryVersion !== undefined)
      return { ok: true, value: await this.#pinned(binary, binaryVersion, request) };
    const found = await findBinary(binary, this.#host.operator.binaries, this.#path);
    return !found.ok && standard && engine !== undefined ? { ok: true, value: binary } : found;
  }

  /** Saves each run a `version` call. Not for a download, which may run only in the sandbox, nor for a laptop's one run. */
  async #fixedVersion({ binary }: Settings, paths: RunPaths, file: string): Promise<Version | undefined> {
    if (this.#host.kind !== "worker" || isWithin(paths.root, file)) return undefined;
    return isStandard(binary) ? this.#versions.fixed(binary, file) : undefined;
  }

  async #terragrunt(version: string | undefined, request: ToolsetRequest): Promise<Toolset["terragrunt"]> {
    if (version !== undefined) return { file: await this.#pinned("terragrunt", version, request), version };
    const file = this.releases.file("terragrunt");
    if (file === undefined) {
      const remedy =
        "Install it on the `PATH` there, or set `terragrunt_version` in planlock.yml to have it downloaded.";
      throw new DownloadRefused("`terragrunt` is not installed where this stack runs.", remedy);
    }
    return { file, version: (await this.#versions.of("terragrunt", file)) ?? "" };
  }

  async #pinned(product: Product, version: string, { paths, say, signal }: ToolsetRequest): Promise<string> {
    const installed = this.releases.file(product);
    if (installed !== undefined && (await this.#versions.of(product, installed)) === version) return installed;
    const download = await downloadBinary({ product, version, sources: this.#host.operator }, this.cache, say, signal);
    return linkIntoRun(download, toolPaths(paths).bin);
  }
}
