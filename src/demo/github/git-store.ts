import { execFile } from "node:child_process";

type Content = string | { readonly symlink: string } | { readonly submodule: string };

/** By path: the new content, a symbolic link, a submodule's commit, or null to delete a file or a directory. */
export type Files = Readonly<Record<string, Content | null>>;

export interface Authorship {
  readonly message: string;
  readonly author: string;
  readonly at: number;
}

export interface Commit extends Authorship {
  readonly sha: string;
  readonly tree: string;
}

export type MergeMethod = "merge" | "squash";

export type ChangedFiles = Readonly<Record<"added" | "modified" | "removed", readonly string[]>>;

const SCRATCH_REF = "refs/scratch/import";
/** That GitHub serves any commit by its SHA, and filtered fetches, is [unverified]. */
const SETTINGS = [
  "core.fsync=none",
  "uploadpack.allowAnySHA1InWant=true",
  "uploadpack.allowFilter=true",
  "uploadpack.hideRefs=refs/scratch",
].flatMap((setting) => ["-c", setting]);

/** A bare repository. Callers serialize writes; nothing is ever collected, so a commit stays fetchable. */
export class GitStore {
  /** By SHA. */
  readonly commits = new Map<string, Commit>();
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  protected get directory(): string {
    return this.#directory;
  }

  async create(defaultBranch: string): Promise<void> {
    await this.run(["init", "--bare", "--template=", `--initial-branch=${defaultBranch}`]);
  }

  find(sha: string): Commit | undefined {
    return this.commits.get(sha);
  }

  /** One process, however many files there are. It moves no branch. */
  async commit(parent: Commit | undefined, files: Files, authorship: Authorship): Promise<Commit> {
    const changes = Object.entries(files);
    const stream = [
      `commit ${SCRATCH_REF}\nmark :1\n`,
      `committer ${authorship.author} <${emailOf(authorship.author)}> ${authorship.at / 1000} +0000\n`,
      data(authorship.message),
      parent ? `from ${parent.sha}\n` : "",
      ...changes.map(([path, content]) => (content === null ? `D ${quoted(path)}\n` : "")),
      ...changes.map(([path, content]) => (content === null ? "" : modification(path, content))),
      '\nget-mark :1\nls :1 ""\n',
    ];
    const output = await this.run(["fast-import", "--quiet", "--force"], stream.join(""));
    const [sha, tree] = output.match(/[0-9a-f]{40}/g) ?? [];
    if (!sha || !tree) throw new Error(`git fast-import named no commit: ${output}`);
    return this.remember({ ...authorship, sha, tree });
  }

  async merge(base: Commit, head: Commit, method: MergeMethod, authorship: Authorship): Promise<Commit> {
    const tree = await this.run(["merge-tree", "--write-tree", base.sha, head.sha]).then(
      (output) => output.trim(),
      (cause: unknown) => {
        throw new Error(`${head.sha} does not merge cleanly into ${base.sha}.`, { cause });
      },
    );
    const parents = (method === "merge" ? [base, head] : [base]).flatMap((parent) => ["-p", parent.sha]);
    const identity = ["AUTHOR", "COMMITTER"].flatMap((role): [string, string][] => [
      [`GIT_${role}_NAME`, authorship.author],
      [`GIT_${role}_EMAIL`, emailOf(authorship.author)],
      [`GIT_${role}_DATE`, `${authorship.at / 1000} +0000`],
    ]);
    const sha = await this.run(["commit-tree", tree, ...parents], authorship.message, Object.fromEntries(identity));
    return this.remember({ ...authorship, sha: sha.trim(), tree });
  }

  /** All or none. An undefined commit deletes its ref. */
  async moveRefs(moves: readonly (readonly [ref: string, to: Commit | undefined])[]): Promise<void> {
    const commands = moves.map(([ref, to]) => (to ? `update ${ref}\0${to.sha}\0\0` : `delete ${ref}\0\0`));
    await this.run(["update-ref", "-z", "--stdin"], commands.join(""));
  }

  async isAncestor(ancestor: Commit, descendant: Commit): Promise<boolean> {
    return (await this.run(["rev-list", "--max-count=1", ancestor.sha, `^${descendant.sha}`])) === "";
  }

  /** The files that a commit changes, if `parent` is its first parent. */
  async changedFiles(parent: Commit, { sha }: Commit): Promise<ChangedFiles | undefined> {
    const args = ["show", "--format=%P", "--diff-merges=first-parent", "--no-renames", "--name-status", "-z", sha];
    const shown = await this.run(args);
    if (!shown.startsWith(parent.sha)) return undefined;
    const changes = [...shown.slice(shown.indexOf("\0") + 1).matchAll(/(\w)\0([^\0]+)\0/g)];
    const having = (letters: string): string[] =>
      changes.flatMap(([, letter = "", path = ""]) => (letters.includes(letter) ? path : []));
    return { added: having("A"), modified: having("MT"), removed: having("D") };
  }

  readFile(ref: string, path: string): Promise<string> {
    return this.run(["cat-file", "blob", `${ref}:${path}`]);
  }

  /** One round of the smart protocol: the advertisement when there is no request. Git reports errors in band. */
  async uploadPack(protocol: string, request: Uint8Array | undefined): Promise<Uint8Array> {
    const mode = request ? [] : ["--advertise-refs"];
    const args = ["upload-pack", "--stateless-rpc", ...mode, this.directory];
    return (await runGit(args, request ?? "", { GIT_PROTOCOL: protocol })).stdout;
  }

  /** One object for each commit, so that commits compare by identity. */
  protected remember(made: Commit): Commit {
    const commit = this.commits.get(made.sha) ?? made;
    this.commits.set(commit.sha, commit);
    return commit;
  }

  protected async run(args: readonly string[], input = "", variables: Record<string, string> = {}): Promise<string> {
    const { stdout, error } = await runGit(args, input, { GIT_DIR: this.directory, ...variables });
    if (error) throw error;
    return stdout.toString();
  }
}

export function emailOf(login: string): string {
  return `${login.replace("[bot]", "")}@users.example.com`;
}

/** The user's own git settings (signing, hooks, line endings) must not shape the stand-in's repositories. */
export function runGit(
  args: readonly string[],
  input: string | Uint8Array,
  variables: Record<string, string>,
): Promise<{ stdout: Buffer; error: Error | null }> {
  const env = { PATH: process.env.PATH ?? "", GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null", ...variables };
  return new Promise((resolve) => {
    const options = { env, encoding: "buffer", maxBuffer: Infinity } as const;
    const child = execFile("git", [...SETTINGS, ...args], options, (error, stdout) => resolve({ stdout, error }));
    child.stdin?.on("error", () => {}).end(input);
  });
}

function modification(path: string, content: Content): string {
  if (typeof content !== "string" && "submodule" in content) return `M 160000 ${content.submodule} ${quoted(path)}\n`;
  const [mode, text] = typeof content === "string" ? ["100644", content] : ["120000", content.symlink];
  return `M ${mode} inline ${quoted(path)}\n${data(text)}`;
}

function data(text: string): string {
  return `data ${Buffer.byteLength(text)}\n${text}\n`;
}

function quoted(path: string): string {
  return `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
