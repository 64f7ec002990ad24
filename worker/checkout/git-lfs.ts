import { createHash, randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, readdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { code, shorten } from "../../src/domain/text/text.ts";
import { type Terms, transfer } from "../network/transfer.ts";
import { ExplainedFault, faultName, unlessMissing } from "../faults.ts";
import { basicCredential, type GitRemote, GitUnreachable } from "../../src/discovery/git/git.ts";
import type { LfsFile, Pointer } from "../../src/discovery/git/lfs-pointer.ts";
import { mayPass, type Patience, waitOut } from "../network/github-retry.ts";

export const LFS_MEDIA_TYPE = "application/vnd.git-lfs+json";
/** GitHub takes no more in one request. */
const BATCH_SIZE = 100;
const DOWNLOADS_AT_ONCE = 8;
const SILENCE_MS = 60_000;

const Action = z.object({ href: z.url({ protocol: /^https?$/ }), header: z.record(z.string(), z.string()).nullish() });

const BatchReply = z.object({
  objects: z.array(
    z.object({
      oid: z.string(),
      actions: z.object({ download: Action.optional() }).nullish(),
      error: z.object({ code: z.number(), message: z.string() }).nullish(),
    }),
  ),
});

const PUSH_REMEDY =
  "Run `git lfs push --all origin` where the file was committed, then comment `/plan`. Planlock asks only GitHub, whatever `.lfsconfig` names.";
const REACH_REMEDY =
  "Check that workers can reach GitHub and its LFS storage, and that the owner's LFS budget is not used up, then comment `/plan`.";

/** Another request may work. */
class Interrupted extends GitUnreachable {}

function unavailable({ path }: LfsFile, cause: string, remedy: string, passing = false): GitUnreachable {
  return new (passing ? Interrupted : GitUnreachable)({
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
  readonly #directory: string;
  readonly #remote: GitRemote;
  readonly #patience: Patience;

  constructor(directory: string, remote: GitRemote, patience: Patience) {
    this.#directory = directory;
    this.#remote = remote;
    this.#patience = patience;
  }

  static async prune(directory: string, unusedSince: number): Promise<void> {
    for (const name of (await unlessMissing(readdir(directory))) ?? []) {
      if ((await stat(join(directory, name))).mtimeMs < unusedSince) await rm(join(directory, name));
    }
  }

  pathOf({ oid }: Pointer): string {
    return join(this.#directory, oid);
  }

  /** Those that are not here yet. The others count as used now. */
  async missing(files: readonly LfsFile[]): Promise<LfsFile[]> {
    const missing = new Map<string, LfsFile>();
    const now = new Date();
    for (const file of files) {
      if (file.hasExtension)
        throw unavailable(file, "its pointer needs an LFS extension", "Commit the file again without the extension.");
      const found = await unlessMissing(stat(this.pathOf(file)));
      if (found?.size === file.size) await utimes(this.pathOf(file), now, now);
      else missing.set(`${file.oid} ${file.size}`, file);
    }
    return [...missing.values()];
  }

  /** Throws `GitUnreachable`. */
  async download(files: readonly LfsFile[]): Promise<void> {
    await mkdir(this.#directory, { recursive: true });
    for (let start = 0; start < files.length; start += BATCH_SIZE) {
      const pending = files.slice(start, start + BATCH_SIZE);
      const answers = await this.#persist(() => this.#ask(pending));
      const downloader = async (): Promise<void> => {
        for (let file = pending.shift(); file !== undefined; file = pending.shift()) {
          const { actions, error } = answers.get(file.oid) ?? {};
          const [wanted, download] = [file, actions?.download];
          if (download !== undefined) await this.#persist(() => this.#save(wanted, download));
          else if (error?.code === 404) throw unavailable(file, "GitHub does not have its content", PUSH_REMEDY);
          else throw unavailable(file, `GitHub said ${code(shorten(error?.message ?? "nothing", 200))}`, REACH_REMEDY);
        }
      };
      const ends = await Promise.allSettled(Array.from({ length: DOWNLOADS_AT_ONCE }, downloader));
      for (const end of ends) if (end.status === "rejected") throw end.reason;
    }
  }

  #persist<T>(request: () => Promise<T>): Promise<T> {
    return waitOut(request, (fault) => fault instanceof Interrupted, this.#patience);
  }

  async #ask(files: readonly LfsFile[]): Promise<Map<string, z.infer<typeof BatchReply>["objects"][number]>> {
    const [first] = files;
    if (first === undefined) return new Map();
    const { cloneUrl, token } = this.#remote;
    const objects = files.map(({ oid, size }) => ({ oid, size }));
    let cause: string;
    let passing = true;
    try {
      const answer = await fetch(`${cloneUrl}/info/lfs/objects/batch`, {
        method: "POST",
        headers: {
          accept: LFS_MEDIA_TYPE,
          "content-type": LFS_MEDIA_TYPE,
          ...(token !== null && { authorization: `Basic ${basicCredential(token)}` }),
        },
        body: JSON.stringify({ operation: "download", transfers: ["basic"], objects, hash_algo: "sha256" }),
        redirect: token === null ? "follow" : "manual",
        signal: AbortSignal.any([this.#patience.signal, AbortSignal.timeout(SILENCE_MS)]),
      });
      if (answer.status === 200)
        return new Map(BatchReply.parse(await answer.json()).objects.map((object) => [object.oid, object]));
      await answer.body?.cancel();
      cause = `GitHub answered ${answer.status}`;
      passing = mayPass(answer.status, { hasToken: token !== null });
    } catch (error) {
      this.#patience.signal.throwIfAborted();
      cause = `GitHub gave no usable answer (${faultName(error)})`;
    }
    throw unavailable(first, cause, REACH_REMEDY, passing);
  }

  /** The object gets its name only once its size and its hash are right. */
  async #save(file: LfsFile, { href, header }: z.infer<typeof Action>): Promise<void> {
    const start = new URL(href);
    const mismatch = (): ExplainedFault =>
      new ExplainedFault("its content does not match its pointer", "Commit the file again with git-lfs, and push.");
    let passing = false;
    const terms: Terms = {
      maxBytes: file.size,
      maxRedirects: 5,
      silenceMs: SILENCE_MS,
      headersFor: ({ origin }) => (origin === start.origin ? (header ?? {}) : {}),
      follow: (location, from) => new URL(location, from),
      explain: (trouble, { host }) => {
        passing = ["busy", "late", "broken"].includes(trouble.kind);
        return trouble.kind === "too-large"
          ? mismatch()
          : new ExplainedFault(
              `${code(host)} ${"status" in trouble ? `answered ${trouble.status}` : "did not deliver it"}`,
              REACH_REMEDY,
            );
      },
    };
    const draft = join(this.#directory, `tmp_${randomUUID()}`);
    try {
      await transfer(start, terms, this.#patience.signal, async (body) => {
        const hash = createHash("sha256");
        const target = createWriteStream(draft, { flags: "wx" });
        await pipeline(async function* () {
          for await (const chunk of body) {
            hash.update(chunk);
            yield chunk;
          }
        }, target);
        if (hash.digest("hex") !== file.oid || target.bytesWritten !== file.size) throw mismatch();
      });
      await rename(draft, this.pathOf(file));
    } catch (error) {
      throw error instanceof ExplainedFault
        ? unavailable(file, error.problem.summary, error.problem.remedy, passing)
        : error;
    } finally {
      await rm(draft, { force: true });
    }
  }
}
