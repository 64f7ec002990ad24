import { mkdir, rename, stat } from "node:fs/promises";
import { json } from "node:stream/consumers";
import pLimit from "p-limit";
import { z } from "zod";
import { basicCredential, type GitRemote, GitUnreachable } from "../../src/discovery/git/git.ts";
import type { LfsFile, Pointer } from "../../src/discovery/git/lfs-pointer.ts";
import { code, shorten } from "../../src/domain/text/text.ts";
import { unlessMissing } from "../faults.ts";
import { CacheDirectory } from "../files/cache-directory.ts";
import { saveWithSha256 } from "../files/checksums.ts";
import { isTransient, type RetryLimit, retryGitHub } from "../network/github-retry.ts";
import { transfer, type TransferOptions } from "../network/transfer.ts";

export const LFS_MEDIA_TYPE = "application/vnd.git-lfs+json";
/** GitHub takes no more in one request. */
const BATCH_SIZE = 100;
const DOWNLOADS_AT_ONCE = 8;
const SILENCE_MS = 60_000;
const LIMITS = { maxRedirects: 5, silenceMs: SILENCE_MS };

const Action = z.object({ href: z.url({ protocol: /^https?$/ }), header: z.record(z.string(), z.string()).nullish() });

const BatchObject = z.object({
  oid: z.string(),
  actions: z.object({ download: Action.optional() }).nullish(),
  error: z.object({ code: z.number(), message: z.string() }).nullish(),
});
type BatchObject = z.infer<typeof BatchObject>;
const BatchReply = z.object({ objects: z.array(BatchObject) });

const PUSH_REMEDY =
  "Run `git lfs push --all origin` where the file was committed, then comment `/plan`. Planlock asks only GitHub, whatever `.lfsconfig` names.";
const REACH_REMEDY =
  "Check that workers can reach GitHub and its LFS storage, and that the owner's LFS budget is not used up, then comment `/plan`.";

/** Another request may work. */
class TransientFault extends GitUnreachable {}

function unavailable({ path }: LfsFile, cause: string, remedy: string, transient = false): GitUnreachable {
  return new (transient ? TransientFault : GitUnreachable)({
    summary: `The Git LFS file ${code(path)} could not be fetched: ${cause}.`,
    remedy,
    file: path,
  });
}

/**
 * One repository's LFS objects, by oid. Their address comes from the remote alone and `.lfsconfig` is never read, so no
 * commit can choose who is asked, or who is given the token.
 */
export class LfsCache {
  readonly #directory: CacheDirectory;
  readonly #remote: GitRemote;
  readonly #retry: RetryLimit;

  constructor(directory: string, remote: GitRemote, retry: RetryLimit) {
    this.#directory = new CacheDirectory(directory, { draftMs: 0 });
    this.#remote = remote;
    this.#retry = retry;
  }

  pathOf({ oid }: Pointer): string {
    return this.#directory.pathOf(oid);
  }

  /** Those that are not here yet. The others count as used now. */
  async missing(files: readonly LfsFile[]): Promise<LfsFile[]> {
    const missing = new Map<string, LfsFile>();
    for (const file of files) {
      if (file.hasExtension)
        throw unavailable(file, "its pointer needs an LFS extension", "Commit the file again without the extension.");
      const found = await unlessMissing(stat(this.pathOf(file)));
      if (found?.size === file.size) await this.#directory.markUsed(file.oid);
      else missing.set(`${file.oid} ${file.size}`, file);
    }
    return [...missing.values()];
  }

  /** Throws `GitUnreachable`, but only once no download is under way. */
  async download(files: readonly LfsFile[]): Promise<void> {
    await mkdir(this.#directory.root, { recursive: true });
    for (let start = 0; start < files.length; start += BATCH_SIZE) {
      const batch = files.slice(start, start + BATCH_SIZE);
      const answers = await this.#retrying(() => this.#locate(batch));
      const faults: unknown[] = [];
      await pLimit(DOWNLOADS_AT_ONCE).map(batch, async (file) => {
        if (faults.length > 0) return;
        const saving = this.#retrying(() => this.#save(file, answers.get(file.oid)));
        await saving.catch((fault: unknown) => faults.push(fault));
      });
      if (faults.length > 0) throw faults[0];
    }
  }

  #retrying<T>(request: () => Promise<T>): Promise<T> {
    return retryGitHub(request, (fault) => fault instanceof TransientFault, this.#retry);
  }

  /** Asks GitHub where each object is. */
  async #locate(files: readonly LfsFile[]): Promise<Map<string, BatchObject>> {
    const [first] = files;
    if (first === undefined) return new Map();
    const { cloneUrl, token } = this.#remote;
    const objects = files.map(({ oid, size }) => ({ oid, size }));
    const options: TransferOptions = {
      ...LIMITS,
      maxBytes: Infinity,
      deadlineMs: SILENCE_MS,
      json: { operation: "download", transfers: ["basic"], objects, hash_algo: "sha256" },
      headers: { accept: LFS_MEDIA_TYPE, "content-type": LFS_MEDIA_TYPE },
      credentials: token === null ? {} : { authorization: `Basic ${basicCredential(token)}` },
      // A public repository that was renamed is followed. A token never is.
      follow: token === null ? followAnywhere : null,
      explain(failure) {
        if ("status" in failure) {
          const transient = failure.kind === "busy" || isTransient(failure.status, { hasToken: token !== null });
          return unavailable(first, `GitHub answered ${failure.status}`, REACH_REMEDY, transient);
        }
        const fault =
          failure.kind === "broken" ? failure.fault : failure.kind === "late" ? "TimeoutError" : failure.kind;
        return unavailable(first, `GitHub gave no usable answer (${fault})`, REACH_REMEDY, true);
      },
    };
    const url = new URL(`${cloneUrl}/info/lfs/objects/batch`);
    const reply = await transfer(url, options, this.#retry.signal, async (body) => BatchReply.parse(await json(body)));
    return new Map(reply.objects.map((object) => [object.oid, object]));
  }

  /** The object gets its name only once its size and its hash are right. */
  async #save(file: LfsFile, answer: BatchObject | undefined): Promise<void> {
    const download = answer?.actions?.download;
    if (download === undefined) {
      if (answer?.error?.code === 404) throw unavailable(file, "GitHub does not have its content", PUSH_REMEDY);
      throw unavailable(file, `GitHub said ${code(shorten(answer?.error?.message ?? "nothing", 200))}`, REACH_REMEDY);
    }
    const mismatch = (): GitUnreachable =>
      unavailable(file, "its content does not match its pointer", "Commit the file again with git-lfs, and push.");
    const options: TransferOptions = {
      ...LIMITS,
      maxBytes: file.size,
      credentials: download.header ?? {},
      follow: followAnywhere,
      explain(failure, { host }) {
        if (failure.kind === "too-large") return mismatch();
        const cause = `${code(host)} ${"status" in failure ? `answered ${failure.status}` : "did not deliver it"}`;
        return unavailable(file, cause, REACH_REMEDY, ["busy", "late", "broken"].includes(failure.kind));
      },
    };
    await this.#directory.withDraft(file.oid, async (draft) => {
      const url = new URL(download.href);
      const sha256 = await transfer(url, options, this.#retry.signal, (body) => saveWithSha256(body, draft));
      if (sha256 !== file.oid || (await stat(draft)).size !== file.size) throw mismatch();
      await rename(draft, this.pathOf(file));
    });
  }
}

function followAnywhere(location: string, from: URL): URL {
  return new URL(location, from);
}
