import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { realpath, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { isAllowedSource } from "../../src/config/repository/engine-source.ts";
import { describeEngine, type EngineChoice, type EngineUsed } from "../../src/domain/stacks/engine.ts";
import type { Problem } from "../../src/domain/text/problem.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Download } from "../downloads/cache.ts";
import { areOneRelease, checkPin, downloadEngine, type EngineSources } from "../downloads/engines.ts";
import { DownloadRefused } from "../downloads/failures.ts";
import { sha256OfFile } from "../files/checksums.ts";

export const MAX_COMMITTED_ENGINE_BYTES = 100 * 2 ** 20;

export type FoundEngine = { used: EngineUsed; meta: EngineChoice["meta"] } & (
  | { download: Download }
  /** `needs` is what a sandbox must show of it. */
  | { file: string; needs: string[] }
);

export interface EngineSearch {
  allow: readonly string[];
  sources: EngineSources;
  /** A plain file of the default branch, within the limit. The pull request's own copy never counts. */
  readTrusted: (path: string) => Promise<Buffer | undefined>;
  say: (line: string) => void;
  signal: AbortSignal;
}

function checkAllowed(source: string, allow: readonly string[]): void {
  if (isAllowedSource(allow, source)) return;
  const why = allow.length === 0 ? "engines are off until the operator allows some" : "the operator has not allowed it";
  const remedy =
    "Ask the operator to add it to `engines.allow` in `PLANLOCK_CONFIG`, " +
    "or set `engine` to another, or to `null`, in the default branch's planlock.yml.";
  throw new DownloadRefused(`The engine ${code(source)} is refused: ${why}.`, remedy);
}

async function installed({ source, sha256: pinned }: EngineChoice): Promise<{ sha256: string; needs: string[] }> {
  if (!(await stat(source).catch(() => undefined))?.isFile()) {
    const remedy = "Install it there, or correct `engine.source`.";
    throw new DownloadRefused(`The engine ${code(source)} is not a file where this stack runs.`, remedy);
  }
  const sha256 = await sha256OfFile(source);
  checkPin(source, sha256, pinned);
  const home = dirname(await realpath(source));
  return { sha256, needs: existsSync(join(home, "package.json")) ? [source, home] : [source] };
}

/** Through the cache, so that a module has one address for as long as it is the same. */
async function committed({ source, type, sha256: pinned }: EngineChoice, search: EngineSearch): Promise<Download> {
  const content = await search.readTrusted(source.slice(2));
  if (content === undefined) {
    const summary = `The engine ${code(source)} is not a file of at most 100 MiB on the default branch.`;
    const remedy = "Merge the file first, and not as a link. Its path starts at the repository's root.";
    throw new DownloadRefused(summary, remedy);
  }
  const sha256 = createHash("sha256").update(content).digest("hex");
  checkPin(source, sha256, pinned);
  const main = type === "shared" ? "engine.mjs" : basename(source);
  const fill = (directory: string): Promise<Omit<Download, "directory">> =>
    writeFile(join(directory, main), content).then(() => ({ sha256, main, files: [main] }));
  return search.sources.cache.obtain("engine", [sha256, main], fill, search.signal);
}

/** Runs nothing of it. Throws `DownloadRefused` or `DownloadUnreachable`. */
export async function findEngine(choice: EngineChoice, search: EngineSearch): Promise<FoundEngine> {
  const { source, type, meta } = choice;
  checkAllowed(source, search.allow);
  const platform = `${search.sources.platform.os}_${search.sources.platform.arch}`;
  if (source.startsWith("/")) {
    const { sha256, needs } = await installed(choice);
    return { used: { source, type, version: null, sha256, platform }, meta, file: source, needs };
  }
  const { version, ...download } = source.startsWith(".")
    ? { version: null, ...(await committed(choice, search)) }
    : await downloadEngine(choice, search.sources, search.say, search.signal);
  const used = { source, type, version, sha256: download.sha256, ...(version !== null && { platform }) };
  return { used, meta, download };
}

/** Why the plan that `recorded` made cannot be applied through `found`, if so. */
export async function whyNotAsPlanned(
  found: EngineUsed | undefined,
  recorded: EngineUsed,
  { sources, signal }: Pick<EngineSearch, "sources" | "signal">,
): Promise<Problem | undefined> {
  if (found?.sha256 === recorded.sha256) return undefined;
  const made = `The plan was made through the engine ${describeEngine(recorded)}`;
  const [then, now] = [recorded.platform, found?.platform];
  if (found === undefined || then === undefined || now === undefined || then === now) {
    const remedy = "Nothing was applied. Comment `/plan` for a new plan.";
    return { summary: `${made}, which has changed since.`, remedy };
  }
  if (await areOneRelease(found, recorded, sources.github, signal)) return undefined;
  return {
    summary: `${made} on ${code(then)}. This worker is ${code(now)} and has other bytes, and no SHA256SUMS vouches for both.`,
    remedy:
      "Nothing was applied. Plan and apply on one platform, or use a release that has both, then comment `/plan`.",
  };
}
